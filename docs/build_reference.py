"""Write reference.md from the NumPy-style docstrings: `python docs/build_reference.py`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import apriori_numba as an
from apriori_numba import estimators
from apriori_numba.experiment import Experiment
from apriori_numba.views import plots

PAGE = Path(__file__).with_name("reference.md")
_PREAMBLE = (
    "# Reference\n\nThis page is built from the docstrings by `python docs/build_reference.py`.\n"
)
_FUNCTION_NAMES = (
    "best_rules",
    "mine",
    "find_item_rules",
    "find_subgroups",
    "read",
    "load",
    "from_dask",
    "scaling_experiment",
    "compile_kernels",
)
_PLOT_ACCESSORS = {
    an.Transactions: plots.TransactionPlots,
    an.Itemsets: plots.ItemsetPlots,
    an.Rules: plots.RulePlots,
    an.Subgroups: plots.SubgroupPlots,
}
_ESTIMATOR_METHODS = ("fit", "predict", "predict_proba", "decision_function", "transform")
_SECTIONS_OF_NAMES = ("Parameters", "Attributes")
_SECTIONS_OF_TYPES = ("Returns", "Raises", "Warns")
_SECTION_TITLE = re.compile(r"^(\w[\w ]*)\n-{4,}$", re.MULTILINE)
_FIELD = re.compile(r"^(\S.*?)(?: : (.*))?$((?:\n(?: .*)?$)*)", re.MULTILINE)
_DOCTEST = re.compile(r"^>>> .*(\n.+)*", re.MULTILINE)


class Field(NamedTuple):
    """An entry of a section such as `Parameters`. In `Returns`, `name` is the type."""

    name: str
    type_name: str
    description: str


def parse_docstring(docstring: str) -> dict[str, str]:
    """Return the body of each section by its title. The introduction has the title ""."""
    parts = ["", *_SECTION_TITLE.split(docstring)]
    return {title: body.strip("\n") for title, body in zip(parts[::2], parts[1::2], strict=True)}


def parse_fields(body: str) -> list[Field]:
    """Split the `body` of a section into its fields."""
    return [
        Field(name, type_name, textwrap.dedent(description).strip())
        for name, type_name, description in _FIELD.findall(body)
    ]


def _format_field(field: Field, title: str) -> str:
    """Format `field` of the section `title` as an item of a Markdown list."""
    term = field.name
    if title in _SECTIONS_OF_NAMES:
        term = ", ".join(f"`{name}`" for name in field.name.split(", "))
    if field.type_name:
        term += f" ({field.type_name})"
    description = textwrap.indent(field.description, "  ").lstrip()
    return f"- {term}: {description}" if description else f"- {term}"


def _format_section(title: str, body: str) -> str:
    if title in _SECTIONS_OF_NAMES + _SECTIONS_OF_TYPES:
        body = "\n".join(_format_field(field, title) for field in parse_fields(body))
    body = _DOCTEST.sub(r"```pycon\n\g<0>\n```", body)
    return body if title in ("", "Examples") else f"**{title}**\n\n{body}"


def _format_signature(name: str, member: object) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def format_entry(name: str, member: object, level: int = 3) -> str:
    """Format the signature and the docstring of `member`, under a heading of this `level`."""
    blocks = [f"{'#' * level} {name}"]
    if inspect.isroutine(member) or name.startswith("an.methods"):
        blocks.append(_format_signature(name, member))
    sections = parse_docstring(inspect.getdoc(member) or "")
    blocks += (_format_section(title, body) for title, body in sections.items())
    return "\n\n".join(blocks) + "\n"


def _iter_member_entries(cls: type, prefix: str) -> Iterator[str]:
    names = dict.fromkeys(name for base in cls.__mro__ for name in vars(base) if name[0] != "_")
    for name in names:
        if (
            name != "plot" or cls not in _PLOT_ACCESSORS
        ):  # An accessor's methods are listed instead.
            yield format_entry(f"{prefix}.{name}", getattr(cls, name))


def build_page() -> str:
    """Return the text of reference.md."""
    parts = [_PREAMBLE, "## Functions\n"]
    parts += (format_entry(f"an.{name}", getattr(an, name)) for name in _FUNCTION_NAMES)
    for name in an.datasets.__all__:
        parts.append(format_entry(f"an.datasets.{name}", getattr(an.datasets, name)))
    for cls in (*_PLOT_ACCESSORS, Experiment):
        parts.append(format_entry(cls.__name__, cls, level=2))
        parts += _iter_member_entries(cls, cls.__name__)
        if cls in _PLOT_ACCESSORS:
            parts += _iter_member_entries(_PLOT_ACCESSORS[cls], f"{cls.__name__}.plot")
    for cls in (estimators.RuleEnsembleClassifier, estimators.RuleEnsembleRegressor):
        parts.append(format_entry(f"estimators.{cls.__name__}", cls, level=2))
        names = (name for name in _ESTIMATOR_METHODS if hasattr(cls, name))
        parts += (format_entry(f"{cls.__name__}.{name}", getattr(cls, name)) for name in names)
    parts.append("## Methods\n")
    for name in an.methods.__all__:
        parts.append(format_entry(f"an.methods.{name}", getattr(an.methods, name)))
    parts.append("## Errors\n")
    for error_type in (an.InputError, an.TooManyResults, an.DataWarning):
        parts.append(format_entry(f"an.{error_type.__name__}", error_type))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(build_page(), encoding="utf-8")
