"""`rules --per-item`, against `find_item_rules`."""

from io import StringIO

import pandas as pd
import pytest
from click.testing import CliRunner

import apriori_numba as an
from apriori_numba.cli import app


def run_rules(*arguments):
    return CliRunner().invoke(app, ["rules", "--example", "iris", *arguments])


@pytest.mark.parametrize(
    ("arguments", "options"),
    [([], {}), (["--sort-by", "lift", "--min-count", "9"], {"by": "lift", "min_count": 9})],
)
def test_per_item_writes_rules_by_antecedent_with_their_score(iris, arguments, options):
    result = run_rules("--per-item", "2", *arguments)
    table, rules = pd.read_csv(StringIO(result.stdout)), an.find_item_rules(iris, 2, **options)
    by = options.get("by", "confidence_lower_bound")
    assert table[by].tolist() == pytest.approx(rules[by].tolist())


@pytest.mark.parametrize(
    "arguments", [["0"], ["2", "--best", "5"], ["2", "--top-k", "5"], ["2", "--max-length", "3"]]
)
def test_per_item_error_names_the_flag(arguments):
    result = run_rules("--per-item", *arguments)
    assert result.exit_code != 0
    assert "--per-item" in result.stderr
