"""`Provenance`: the source of a data set, and what was left out of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..views.text import format_count
from .table import LogEntry


class Provenance(NamedTuple):
    """What a result states about its data. It holds no label, cell, key or directory."""

    file_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """A sentence for each cause for which rows, baskets or items were left out."""

    @classmethod
    def concat(cls, parts: Sequence[Provenance]) -> Provenance:
        """List each file name and each note of `parts` once."""
        file_names = dict.fromkeys(name for part in parts for name in part.file_names)
        notes = dict.fromkeys(note for part in parts for note in part.notes)
        return cls(tuple(file_names), tuple(notes))

    def with_note(self, note: str) -> Provenance:
        """Append `note`."""
        return self._replace(notes=(*self.notes, note))

    def with_omissions(self, log: Iterable[LogEntry]) -> Provenance:
        """Prepend a note for each cause of omitted rows in `log`, with their total number."""
        row_counts = Counter[str]()
        for entry in log:
            if entry.is_omission:
                row_counts[entry.cause] += entry.row_count
        notes = (
            f"Reading left out {format_count(count, 'rows')} ({cause})."
            for cause, count in row_counts.items()
        )
        return self._replace(notes=(*notes, *self.notes))
