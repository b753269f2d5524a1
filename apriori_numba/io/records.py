"""`read_records`: files of records as a `Table`, for a search that encodes the columns itself."""

from collections.abc import Sequence
from typing import Any

from .. import memory
from ..data.schema import Schema
from ..data.table import Table
from .columns import FileInput, concat_tables
from .options import ReadOptions
from .read import iter_parsed_files, read_part
from .source import MEMORY_SUGGESTION, Origin, get_source_name, translate_errors


def read_records(origins: Sequence[Origin], **arguments: Any) -> tuple[Table, Schema]:
    """Read files as one table, with these keyword `arguments` of `read`.

    The table has the item and attribute columns. Its rows are validated and logged as in `read`,
    but the cells of a text file are not yet parsed.
    """
    options = ReadOptions.from_arguments(layout="table", **arguments)
    context, parts = options.make_context(list(map(get_source_name, origins))), []
    with memory.guard_memory(MEMORY_SUGGESTION):
        for parsed, file, layout in iter_parsed_files(origins, FileInput(options, context)):
            with translate_errors(context.file_names[file.file_index], options.encoding):
                source, schema, _ = read_part(parsed, file, layout)
            assert isinstance(source, Table)
            parts.append((source, schema))
        table, schema = concat_tables(parts)
    return table.select([*(schema.items or ()), *schema.attributes]), schema
