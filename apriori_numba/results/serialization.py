"""The Parquet format of saved results, which docs/results.md specifies.

The table is that of `to_arrow()`, and the file's metadata holds a JSON header. Versions 1 and 2
list every label of the data. Version 3 lists only those of the rows. Version 4 adds subgroups
and the text column `evidence`, and is written only for those, so that more releases read the rest.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .. import memory
from ..data.provenance import Provenance
from ..data.vocabulary import ColumnEncoding, ItemVocabulary, Product, encode_items
from ..exceptions import InputError
from ..io.source import translate_errors
from ..kernels.arrays import ITEM_DTYPE, compute_offsets
from ..kernels.ragged import Ragged
from ..typing import Array
from ..views.protocols import EVIDENCE_LEVELS
from .alignment import DataFingerprint
from .export import to_arrow_lists
from .metadata import ResultMetadata

VERSION = 4
_NUMERIC_VERSION = 3
"""The version of a result that has no text column."""
_HEADER_KEY, _CHECKSUM_KEY = b"apriori_numba", b"apriori_numba.crc32"
_MAX_ENTRY_BYTES = 2**24
"""A longer header is split, since Parquet readers by default reject a string of 100 MB."""
_MAPPINGS = ("products", "levels", "groups")


def write_result(
    path: Path,
    table: pa.Table,
    itemset_columns: Mapping[str, Callable[[], Ragged]],
    vocabulary: ItemVocabulary,
    fingerprint: DataFingerprint | None,
    metadata: ResultMetadata,
    fields: Mapping[str, object],
) -> None:
    """Write a result's `table`, with a header that also holds the `fields` of its type."""
    if _has_mixed_types(vocabulary):
        item_ids = ItemVocabulary(np.arange(len(vocabulary)))
        for name, get_itemsets in itemset_columns.items():
            table = table.append_column(f"{name}_codes", to_arrow_lists(get_itemsets(), item_ids))
    has_text = any(map(pa.types.is_string, table.schema.types))
    header = {
        "version": VERSION if has_text else _NUMERIC_VERSION,
        **fields,
        "items": vocabulary.labels.tolist(),
        "columns": dict(vocabulary.columns),
        **{name: list(getattr(vocabulary, name).items()) for name in _MAPPINGS},
        "text_codes": vocabulary.has_text_codes,
        "omitted_count": vocabulary.omitted_count,
        "omitted_groups": dict(vocabulary.omitted_groups),
        "item_counts": fingerprint and fingerprint.item_counts.tolist(),
        "other_items": fingerprint
        and [fingerprint.other_item_count, str(fingerprint.other_digest)],
        "other_max_count": fingerprint and fingerprint.other_max_count,
        "steps": metadata.steps,
        "ordered": metadata.is_ordered,
        "assigned": list(metadata.assigned_columns),
        "valued": metadata.computed_names,
        "provenance": metadata.provenance,
    }
    text, parts = json.dumps(header), {}
    checksum = str(zlib.crc32(text.encode()))
    if len(text) > _MAX_ENTRY_BYTES:
        for index, start in enumerate(range(0, len(text), _MAX_ENTRY_BYTES)):
            parts[_get_part_key(index)] = text[start : start + _MAX_ENTRY_BYTES]
        text = json.dumps({"version": header["version"], "part_count": len(parts)})
    table = table.replace_schema_metadata({_HEADER_KEY: text, _CHECKSUM_KEY: checksum})
    with pq.ParquetWriter(path, table.schema, write_page_checksum=True) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(parts)  # Unlike the schema's, these are not stored twice.


def _get_part_key(index: int) -> bytes:
    return b"%b.%d" % (_HEADER_KEY, index)


def _has_mixed_types(vocabulary: ItemVocabulary) -> bool:
    return bool(len(vocabulary.integers) and len(vocabulary.strings))


class SavedResult(NamedTuple):
    """A file that has been read. Its columns are validated as they are requested."""

    table: pa.Table
    vocabulary: ItemVocabulary
    header: dict[str, Any]
    """Parsed JSON, so a value may have any type until it is validated."""

    @classmethod
    def read(cls, path: Path) -> SavedResult:
        """Read the file at `path`, unless it is foreign or of a later version."""
        with translate_errors(path), memory.guard_memory(), path.open("rb") as stream:
            if stream.read(4) != b"PAR1":
                raise _make_foreign_error(path)
            file = pq.ParquetFile(
                stream, page_checksum_verification=True, thrift_string_size_limit=2**31 - 1
            )
            if (text := (file.schema_arrow.metadata or {}).get(_HEADER_KEY)) is None:
                raise _make_foreign_error(path)
            header = json.loads(text.decode("latin-1"))
            if header["version"] not in range(1, VERSION + 1):
                raise InputError(
                    f"{path} has format version {header['version']!r}, and this release reads "
                    f"up to version {VERSION}. Upgrade apriori-numba.",
                    code="newer_format",
                    value=header["version"],
                )
            if "part_count" in header:
                entries = file.metadata.metadata
                text = b"".join(entries[_get_part_key(i)] for i in range(header["part_count"]))
                header = json.loads(text)
            table = file.read()
            table.validate(full=True)
        check_integrity(
            table.schema.metadata[_CHECKSUM_KEY] == b"%d" % zlib.crc32(text), "its header changed"
        )
        check_integrity(type(header["n"]) is int and 0 <= header["n"] < 2**63, "n is out of range")
        return cls(table, _parse_vocabulary(header), header)

    def get_metadata(self) -> ResultMetadata:
        """Return the assigned columns, the steps and the provenance. Older files lack them."""
        header = self.header
        return ResultMetadata(
            {name: self.get_column(name) for name in header.get("assigned", ())},
            tuple(map(str, header.get("valued", ()))),
            tuple(map(str, header.get("steps", ()))),
            bool(header.get("ordered")),
            Provenance(*(tuple(map(str, texts)) for texts in header.get("provenance", ()))),
        )

    def get_column(self, name: str) -> Array:
        """Return the column `name`, which must be numeric, or else hold levels of evidence."""
        values = self.table[name].to_numpy()
        if name == "evidence" and values.dtype == object:
            check_integrity(set(values) <= set(EVIDENCE_LEVELS), "an evidence is unknown")
        else:
            check_integrity(values.dtype in (np.int64, float), "a column is not numeric")
        return values

    def get_counts(self, name: str, minimum: Array | int) -> Array:
        """Return the column of counts `name`, which must be at least `minimum`."""
        counts = self.table[name].to_numpy().astype(np.int64, casting="safe")
        check_integrity(
            ((minimum <= counts) & (counts <= self.header["n"])).all(), f"a {name} is out of range"
        )
        return counts

    def get_fingerprint(self) -> DataFingerprint | None:
        """Return the fingerprint of the data, which the oldest files lack."""
        if (item_counts := self.header.get("item_counts")) is None:
            return None
        check_integrity(
            len(item_counts) == len(self.vocabulary), "the item counts do not match the items"
        )
        other_count, digest = map(int, self.header.get("other_items", (0, 0)))
        max_count = self.header.get("other_max_count")
        check_integrity(max_count is None or type(max_count) is int, "a count is not an integer")
        counts = np.array(item_counts).astype(np.int64)
        return DataFingerprint(counts, other_count, digest, max_count)

    def get_itemsets(self, name: str) -> Ragged:
        """Return the column of itemsets `name`, as item IDs."""
        if _has_mixed_types(self.vocabulary):
            lists, labels = self.table[f"{name}_codes"], pa.array(np.arange(len(self.vocabulary)))
        else:
            lists, labels = self.table[name], self.vocabulary.arrow_labels
        item_ids, lengths = pc.index_in(pc.list_flatten(lists), labels), pc.list_value_length(lists)
        check_integrity(
            not item_ids.null_count and not lengths.null_count, f"an {name} has an unknown item"
        )
        itemsets = Ragged(
            compute_offsets(lengths.to_numpy()), item_ids.to_numpy().astype(ITEM_DTYPE)
        )
        check_integrity((itemsets.lengths > 0).all(), f"an {name} is empty")
        is_ascending = np.append(itemsets.values[1:] > itemsets.values[:-1], True)
        is_ascending[itemsets.offsets[1:] - 1] = True
        check_integrity(is_ascending.all(), f"an {name} is not sorted")
        return itemsets


def _parse_vocabulary(header: dict[str, Any]) -> ItemVocabulary:
    item_ids, vocabulary = encode_items(list(header["items"]))
    check_integrity(np.array_equal(item_ids, np.arange(len(item_ids))), "the labels are not sorted")
    products, levels, groups = (dict(header.get(name, ())) for name in _MAPPINGS)
    omitted_groups = header.get("omitted_groups", {})
    if products or levels or groups or omitted_groups:
        labels = vocabulary.id_by_label.keys()
        check_integrity({*products, *levels, *groups} <= labels, "a name or a group has no item")
        ancestors = (*groups.values(), *omitted_groups.values())
        check_integrity(
            all(set(names) <= levels.keys() for names in ancestors), "a group has no level"
        )
    return replace(
        vocabulary,
        columns={
            name: ColumnEncoding(None if edges is None else tuple(edges), tuple(items), *is_flag)
            for name, (edges, items, *is_flag) in header["columns"].items()
        },
        products={label: Product(*product) for label, product in products.items()},
        levels=levels,
        groups={label: tuple(names) for label, names in groups.items()},
        has_text_codes=bool(header.get("text_codes")),
        omitted_count=int(header.get("omitted_count", 0)),
        omitted_groups={key: tuple(names) for key, names in omitted_groups.items()},
    )


def _make_foreign_error(path: Path) -> InputError:
    return InputError(
        f"{path} is not a Parquet file that apriori_numba saved, and only those can be loaded.",
        code="foreign_file",
        suggestions={"Read baskets": "an.read(path)"},
    )


def check_integrity(condition: bool | np.bool_, problem: str) -> None:
    """Raise `ValueError`, which `load` reports as a damaged file, unless `condition` holds."""
    if not condition:
        raise ValueError(problem)
