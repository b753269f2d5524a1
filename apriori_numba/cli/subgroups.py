"""The command `subgroups`."""

from typing import Any

import apriori_numba as an

from .. import checks
from ..exceptions import Parameter
from . import inputs, output
from .messages import print_note, report_problems, translate_errors
from .options import OUTPUT, READ, SUBGROUPS, FileCommand, OptionGroup, Options
lazy from ..io.records import read_records

_READ = {
    name: READ[name]
    for name in ("exclude", "sheet", "missing", "sep", "header", "names", "skip_rows", "encoding")
}
_OUTPUT: OptionGroup = {
    "sort_by": OUTPUT["sort_by"] | {"help": "The sort key (score)."},
    "output": OUTPUT["output"],
    "title": OUTPUT["title"],
}
_SEARCH_PARAMETERS = ("direction", "max_length", "min_count", "bins", "max_overlap", "threads")


@report_problems()
def list_subgroups(options: Options) -> None:
    """List the groups of rows in which a target is unusually high or low."""
    inputs.check_source(options)
    if "target" not in options:
        raise an.InputError(t"{Parameter('target')} is required: a column, or COLUMN=VALUE.")
    output.check_output(options, checks.SUFFIXES)
    arguments = {name: options[name] for name in _SEARCH_PARAMETERS if name in options}
    if "best" in options:
        arguments["k"] = options["best"]
    with translate_errors(k="best"):
        data = (
            _get_example(options) if "example" in options else _read_data(options, options["file"])
        )
        subgroups = an.find_subgroups(**data, **arguments)
    if not len(subgroups):
        print_note(f"No subgroup has a score of 3 or more for the target {subgroups.target!r}.")
    if "evaluate" in options:
        subgroups = subgroups.evaluate(**_read_data(options, [options["evaluate"]]))
    if subgroups.missing_count:
        print_note(f"Rows without a target, which were left out: {subgroups.missing_count:,}.")
    with translate_errors(by="sort_by"):
        output.write_result(subgroups, options)


def _get_example(options: Options) -> Options:
    """Return the arguments of `find_subgroups` that describe the example's data."""
    if unused := options.keys() & {*_READ, "evaluate"}:
        raise an.InputError(t"{Parameter(min(unused))} is for a FILE, not for --example.")
    names = options.keys() & {"target", "sample_weight", "columns"}
    return {"table": an.datasets.iris()} | {name: options[name] for name in names}


def _read_data(options: Options, file_names: list[str]) -> Options:
    """Read the files, and return the arguments `table`, `target` and `sample_weight`."""
    column, separator, value = options["target"].partition("=")
    weight_columns = [options["sample_weight"]] if "sample_weight" in options else []
    read_options = {name: options[name] for name in (*_READ, "columns") if name in options}
    arguments: dict[str, Any] = inputs.get_read_arguments(read_options)
    arguments["attributes"] = list(map(inputs.parse_column, [column, *weight_columns]))
    table, schema = read_records(inputs.get_origins(file_names), **arguments)
    for entry in table.context.log:
        print_note(entry.text)
    return {
        "table": table,
        "target": f"{schema.attributes[0]}{separator}{value}",
        "sample_weight": schema.attributes[-1] if weight_columns else None,
    }


SUBGROUPS_COMMAND = FileCommand(
    "subgroups", list_subgroups, {"Subgroups": SUBGROUPS, "Reading": _READ, "Output": _OUTPUT}
)
