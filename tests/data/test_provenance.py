"""What a result records of its data."""

import pandas as pd
import pytest

import apriori_numba as an
from apriori_numba.data.transactions import get_provenance


@pytest.fixture
def baskets(tmp_path):
    paths = [tmp_path / "may.csv", tmp_path / "june.csv"]
    paths[0].write_text("order,item,units\n1,tea,1\n1,jam,1\n1,bag,1\n2,tea,-1\n3,fig,1\n")
    paths[1].write_text("order,item,units\n4,tea,1\n4,jam,2\n5,jam,-1\n6,fee,1\n")
    return an.read(paths, by="order", item="item", quantity="units")


def test_provenance_has_file_names_and_counts(baskets):
    file_names, notes = get_provenance(baskets.drop("bag")[:3].drop("fee").map_items(str.upper))
    assert file_names == ("may.csv", "june.csv")
    assert notes == (
        "Reading left out 2 rows ('units' is 0 or less).",
        "A selection kept 3 of 4 baskets.",
        "The analyst left out 2 items.",
    )
    assert get_provenance(an.Transactions.concat([baskets, baskets]))[0] == file_names


def test_provenance_has_no_row_labels():
    frame = pd.DataFrame({"order": 1, "item": ["tea", "jam"], "units": [1, 0]}, ["ann", "bob"])
    data = an.Transactions.from_long(frame, by="order", item="item", quantity="units")
    assert get_provenance(data) == ((), ("Reading left out 1 row ('units' is 0 or less).",))


def test_results_have_the_provenance_of_their_counts(baskets, tmp_path):
    for rules in (an.best_rules(baskets), an.mine(baskets, min_count=1).rules()):
        rules.adjust_lift(baskets).shortlist().save(tmp_path / "rules.parquet")
        loaded = an.load(tmp_path / "rules.parquet")
        assert loaded._metadata.provenance == get_provenance(baskets)
        assert loaded.evaluate([baskets.items])._metadata.provenance == ((), ())
