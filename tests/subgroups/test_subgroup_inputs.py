"""The tables, targets and weights that `find_subgroups` takes, and those that it rejects."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import expect_error
from people import make_people

import apriori_numba as an


@pytest.fixture
def people():
    return make_people()


def assert_same_rows(actual, expected):
    assert len(expected)
    pd.testing.assert_frame_equal(actual.to_pandas(), expected.to_pandas())


@pytest.mark.parametrize("target", ["hours", "income=>50K", "is_member"])
@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.convert_dtypes]
)
def test_table_types_give_the_same_subgroups(people, convert, target):
    people = people.assign(age=people["age"].mask(people.index % 9 == 0))
    people.loc[::7, ["job", "hours", "income"]] = None
    assert_same_rows(an.find_subgroups(convert(people), target), an.find_subgroups(people, target))


def test_target_forms_give_the_same_subgroups(people):
    is_high, rest = people["income"] == ">50K", people.drop(columns="income")
    expected = an.find_subgroups(people, "income=>50K")
    for table, target in [
        (people, is_high),
        (people, is_high[::-1]),
        (rest, is_high.to_numpy()),
        (rest, is_high.tolist()),
        (rest, pl.Series(is_high.to_numpy())),
        (rest, pa.array(is_high)),
        (rest.assign(high=is_high.astype("boolean")), "high"),
        (rest.assign(high=is_high.astype(int)), "high=1.0"),
        (rest.assign(**{"a=b": is_high}), "a=b=True"),
        (rest.join(is_high.rename(7)), 7),
        (people.astype({"income": "category"}), "income=>50K"),
    ]:
        assert_same_rows(an.find_subgroups(table, target), expected)


def test_residuals_exclude_their_column_without_taking_its_name(people):
    result = an.find_subgroups(people, people["hours"] - people["hours"].mean())
    assert (result.target, result.overall_mean) == ("target", 0)
    assert (
        result["conditions"].tolist() == an.find_subgroups(people, "hours")["conditions"].tolist()
    )


def test_rows_without_a_target_are_left_out_and_counted(people):
    people.loc[:99, "income"] = None
    result = an.find_subgroups(people, "income=>50K")
    assert (result.n, result.missing_count) == (len(people) - 100, 100)
    assert "100 rows without a target" in repr(result)
    assert_same_rows(result, an.find_subgroups(people[100:], "income=>50K"))


def test_weights_have_no_unit_and_their_column_gives_no_conditions(people):
    weights = np.where(people["hours"] > 45, 0.25, 1.5)
    expected = an.find_subgroups(people, "hours", sample_weight=1e6 * weights)
    assert expected.overall_mean == pytest.approx(np.average(people["hours"], weights=weights))
    assert_same_rows(
        an.find_subgroups(people.assign(w=weights), "hours", sample_weight="w"), expected
    )
    equal = an.find_subgroups(people, "hours", sample_weight=np.full(len(people), 5000))
    assert_same_rows(equal, an.find_subgroups(people, "hours"))


def test_columns_and_bins_choose_the_conditions(people):
    result = an.find_subgroups(
        people, "hours", columns=["age", "hours"], bins={"age": [30, 50], "hours": 2}
    )
    assert (result["conditions"].tolist(), result["length"].tolist()) == ([("30<=age<50",)], [2])


def test_table_without_frequent_conditions_gives_no_subgroups(people):
    for table in (people[:12], people[["hours"]].assign(empty=None, constant="x")):
        assert an.find_subgroups(table, "hours").to_pandas().shape == (0, 8)


@pytest.mark.parametrize(
    ("columns", "options", "code", "column"),
    [
        ({"hours": 40}, {}, "constant_target", "hours"),
        ({"hours": None}, {}, "constant_target", "hours"),
        ({"w": lambda x: x["hours"] == 40}, {"sample_weight": "w"}, "constant_target", "hours"),
        ({"hours": lambda x: x["hours"].replace(40, np.inf)}, {}, "infinite_target", "hours"),
        ({}, {"target": "income"}, "text_target", "income"),
        ({}, {"target": "income=50K"}, "unknown_value", "income"),
        ({}, {"target": "wage=1"}, "unknown_column", "wage"),
        ({}, {"target": [[1], [2, 3]]}, "length_mismatch", None),
        ({}, {"columns": "wage"}, "unknown_column", "wage"),
        ({}, {"columns": "hours"}, "no_condition_column", None),
        ({}, {"bins": {"wage": 3}}, "unknown_column", "wage"),
        ({}, {"bins": {"job": [1]}}, "non_numeric_cell", "job"),
        ({"id": lambda x: x.index}, {}, "non_item_column", "id"),
        ({"user_id": lambda x: x.index * 7 % 1201}, {}, "non_item_column", "user_id"),
        ({"mail": lambda x: x.index.map("{:x}@example.org".format)}, {}, "non_item_column", "mail"),
        (
            {"age": lambda x: x["age"].astype(str).replace("30", "n/a")},
            {},
            "non_numeric_cell",
            "age",
        ),
        ({"a": "b=c", "a=b": "c"}, {}, "repeated_column", "a=b"),
        ({"w": lambda x: x["age"] - 30}, {"sample_weight": "w"}, "invalid_weight", "w"),
        ({"w": np.nan}, {"sample_weight": "w"}, "invalid_weight", "w"),
        ({"w": 0}, {"sample_weight": "w"}, "invalid_weight", "w"),
        ({}, {"sample_weight": "job"}, "invalid_weight", "job"),
    ],
)
def test_invalid_input_names_its_column(people, columns, options, code, column):
    with expect_error(code, column=column):
        an.find_subgroups(people.assign(**columns), **{"target": "hours"} | options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("table", [[1, 2]]),
        ("k", 0),
        ("direction", "up"),
        ("max_length", 0),
        ("min_count", 0.1),
        ("bins", 0),
        ("max_overlap", 50),
        ("threads", 0),
    ],
)
def test_invalid_argument_names_its_parameter(people, name, value):
    with expect_error("invalid_value", parameter=name):
        an.find_subgroups(**{"table": people, "target": "hours", name: value})


def test_identifier_column_is_accepted_if_bins_names_it(people):
    result = an.find_subgroups(people.assign(id=people.index), people.index >= 600, bins={"id": 2})
    assert result["conditions"][0] == ("id>=600",)
