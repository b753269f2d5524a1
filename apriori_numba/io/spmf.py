"""FIMI and SPMF files: a line of integers between spaces for each basket."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.dataset import Dataset
from ..data.naming import rename_items
from ..data.profile import Profile, make_input_error
from ..data.schema import Schema
from ..data.text import normalize_text
from ..data.validation import validate_baskets
from ..data.vocabulary import encode_items
from ..exceptions import Arguments, InputError, Parameter
from ..kernels.arrays import compute_offsets
from ..kernels.ragged import Ragged
from ..typing import Array, Item
from .columns import FileInput
from .source import TextStream, split_lines

COMMENT_MARKS = ("@", "#", "%")
_TITLE = re.compile(r'[\s"]*($|[^\s"\d@-])')
_MAX_TITLE_LINES = 9
_ITEM_NAME = re.compile(r"@ITEM=(-?\d{1,18})=(.*)", re.IGNORECASE)
_SPREADSHEET_MARKS = ',;"'
"""What a spreadsheet adds when it saves such a file. They count as spaces."""
_INTEGERS = re.compile(r"-?\d[\d\s]*( -\d[\d\s]*)*")
_OTHER_FORMATS = {
    "utilities, as in items:total:utilities": re.compile(r"[\d ]+:[-\d.]+:[-\d. ]+"),
    "sequences, whose itemsets end with -1": re.compile(r"[<\d][-<>\d ]* -1 -2"),
}


def is_spmf(lines: Sequence[str]) -> bool:
    """Return whether the first `lines` are integers between spaces. Rejects other SPMF formats."""
    baskets = _select_baskets(lines)
    has_spaces = any(" " in line for line in baskets)
    for name, pattern in _OTHER_FORMATS.items():
        if has_spaces and all(map(pattern.fullmatch, baskets)):
            raise InputError(
                f"This is SPMF's format with {name}. Only its plain transactions are read: save "
                "the items of each basket alone, on one line.",
                code="unsupported_format",
            )
    return has_item_names(lines) or (has_spaces and all(map(_INTEGERS.fullmatch, baskets)))


def has_item_names(lines: Iterable[str]) -> bool:
    """Return whether `lines` include those that SPMF writes when it converts text or ARFF."""
    return any(_ITEM_NAME.match(line) or line.startswith("@CONVERTED_FROM") for line in lines)


def _select_baskets(lines: Iterable[str]) -> list[str]:
    body = dropwhile(_TITLE.match, (line for line in lines if not line.startswith(COMMENT_MARKS)))
    return [line.strip() for line in body if line.strip()]


@dataclass(frozen=True)
class SpmfFile:
    """A text file of integer baskets."""

    text: TextStream
    may_be_table: bool
    """Whether nothing but its content says that it holds baskets."""

    def make_profile(self, file: FileInput) -> Profile:
        """Profile the first baskets."""
        to_spaces = str.maketrans(dict.fromkeys(_SPREADSHEET_MARKS, " "))
        rows = [line.translate(to_spaces).split() for line in _select_baskets(self.text.lines)[:50]]
        return Profile(range(max(map(len, rows), default=0)), rows, file.context)

    def read(self, file: FileInput) -> tuple[Dataset, Profile, Schema]:
        """Encode the baskets, under the names that `@ITEM` lines give."""
        if file.options.attributes:
            raise InputError(
                t"{Parameter('attributes')} names columns, and this file has only items."
            )
        profile, schema = self.make_profile(file), Schema("baskets")
        if not has_item_names(self.text.lines):
            validate_baskets(profile, schema)
        file.log_skipped_lines(self.text.skipped)
        start = self._skip_titles(file, profile)
        label, names = file.get_label(len(self.text.skipped) + start), dict[Item, Item]()
        parts, comment_count = [], 0
        for block in self.text.iter_blocks(start):
            lines = pc.ascii_trim_whitespace(split_lines(block))
            labels = np.arange(label, label := label + len(lines))
            if any(mark.encode() in block for mark in COMMENT_MARKS):
                is_comment = pc.match_substring_regex(lines, f"^[{''.join(COMMENT_MARKS)}]")
                matches = map(_ITEM_NAME.match, lines.filter(is_comment).to_pylist())
                names.update((int(m[1]), normalize_text(m[2])) for m in matches if m)
                comment_count += is_comment.true_count
                lines, labels = lines.filter(pc.invert(is_comment)), labels[~np.asarray(is_comment)]
            for mark in (mark for mark in _SPREADSHEET_MARKS if mark.encode() in block):
                lines = pc.ascii_trim_whitespace(pc.replace_substring(lines, mark, " "))
            parts.append(_encode_lines(lines, labels, file, profile))
        if comment_count:
            text = f"Lines that start with @, # or % are comments or item names: {comment_count:,}."
            file.context.log_setting(text, comment_count)
        dataset = Dataset.concat(parts)
        missing = set(file.options.missing)
        if names:
            items = dataset.vocabulary.labels.tolist()
            new_labels = {x: x if str(x) in missing else names.get(x, x) for x in items}
            dataset = dataset.remap_items(*rename_items(dataset.vocabulary, new_labels))
        return dataset, profile, schema

    def _skip_titles(self, file: FileInput, profile: Profile) -> int:
        """Log the titles above the first basket, and return the index of its line."""
        lines, first_label = self.text.lines, file.get_label(len(self.text.skipped))
        count = len(lines) - len(list(dropwhile(_TITLE.match, lines)))
        titles = {i: line.split() for i, line in enumerate(lines[:count]) if line.strip()}
        if not titles or count == len(lines) or count > _MAX_TITLE_LINES:
            return 0
        for index, words in titles.items():
            has_only_codes = all(re.search(r"\d", word) for word in words)
            is_like_basket = has_only_codes or 2 * sum(map(str.isdigit, words)) > len(words)
            if is_like_basket and not lines[index].startswith(COMMENT_MARKS):
                raise _make_word_error(profile, first_label + index, words[0])
        file.context.log_omission("a title", [first_label + index for index in titles])
        return count


def _encode_lines(lines: pa.Array, labels: Array, file: FileInput, profile: Profile) -> Dataset:
    is_basket = pc.not_equal(lines, "")
    words = pc.ascii_split_whitespace(lines.filter(is_basket))
    lengths = np.zeros(len(lines), np.int64)
    lengths[is_basket := np.asarray(is_basket)] = pc.list_value_length(words)
    try:
        item_ids, vocabulary = encode_items(words.flatten().cast(pa.int64()))
    except pa.ArrowInvalid:
        is_integer = pc.match_substring_regex(cells := words.flatten(), r"^-?\d{1,18}$")
        position = pc.index(is_integer, False).as_py()
        label = labels[compute_offsets(lengths).searchsorted(position, "right") - 1]
        raise _make_word_error(profile, int(label), cells[position].as_py()) from None
    offsets = compute_offsets(lengths if file.options.empty_rows == "count" else lengths[is_basket])
    return Dataset.from_rows(Ragged(offsets, item_ids), vocabulary)


def _make_word_error(profile: Profile, label: int, word: str) -> InputError:
    number = profile.context.get_row_number(label)
    return make_input_error(
        profile,
        "non_integer_item",
        f"A FIMI or SPMF file holds integers, but {profile.context.describe_row(label)} has "
        f"{word!r:.80}.",
        row=label,
        value=word,
        file_options={
            "the items are words between spaces": Arguments(layout="baskets", sep=" "),
            "the items are words between commas": Arguments(layout="baskets", sep=","),
            "the rows down to it are titles": Arguments(skip_rows=number),
        },
    )
