"""Every public call has a NumPy-style docstring with `Parameters`, `Returns` and `Examples`."""

import inspect
import runpy
from pathlib import Path

import pytest

import apriori_numba as an
from apriori_numba import mlxtend
from apriori_numba.experiment import Experiment
from apriori_numba.views import plots

REFERENCE_BUILDER = runpy.run_path(Path(__file__).parents[1] / "docs" / "build_reference.py")
parse_docstring, parse_fields = map(REFERENCE_BUILDER.get, ("parse_docstring", "parse_fields"))

MODULE_MEMBERS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (an, an.datasets, an.methods, mlxtend)
    for name in module.__all__
}
CLASSES = (
    an.Transactions,
    an.Itemsets,
    an.Rules,
    an.Subgroups,
    Experiment,
    plots.TransactionPlots,
    plots.ItemsetPlots,
    plots.RulePlots,
    plots.SubgroupPlots,
    mlxtend.TransactionEncoder,
)
FUNCTIONS = {
    **{name: member for name, member in MODULE_MEMBERS.items() if inspect.isfunction(member)},
    **{
        f"{cls.__name__}.{name}": method
        for cls in CLASSES
        for name, method in inspect.getmembers(cls, inspect.isroutine)
        if not name.startswith("_")
    },
}
CONSTRUCTORS = {f"methods.{name}": getattr(an.methods, name) for name in an.methods.__all__}
CALLS = FUNCTIONS | CONSTRUCTORS


def get_sections(name):
    return parse_docstring(inspect.getdoc(CALLS[name]) or "")


@pytest.mark.parametrize("name", CALLS)
def test_parameters_section_matches_signature(name):
    fields = parse_fields(get_sections(name).get("Parameters", ""))
    documented = {each.lstrip("*") for field in fields for each in field.name.split(", ")}
    assert documented == inspect.signature(CALLS[name]).parameters.keys() - {"self"}
    assert all(field.description for field in fields)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_returns_section_exists_unless_none_is_returned(name):
    is_procedure = inspect.signature(FUNCTIONS[name]).return_annotation in (None, "None")
    assert is_procedure or get_sections(name).get("Returns")


@pytest.mark.parametrize("name", CALLS)
def test_examples_section_makes_the_call(name):
    examples = get_sections(name).get("Examples", "")
    assert ">>> " in examples
    assert f"{name.rpartition('.')[2]}(" in examples


def test_reference_converts_sections_to_markdown():
    entry = REFERENCE_BUILDER["format_entry"]("Rules.filter", an.Rules.filter)
    assert "---" not in entry
    assert "\n- `**conditions`: A condition that is None is ignored.\n\n  - `min_<column>`" in entry
    assert "**Returns**\n\n- Itemsets, Rules or Subgroups: The selected rows." in entry
    assert "```pycon\n>>> import apriori_numba as an\n" in entry
