"""Extreme input, and corrupt files."""

import contextlib
import gzip
import os
import random
import warnings

import naive
import numpy as np
import pandas as pd
import pytest
from assertions import expect_error
from naive import parse_baskets, to_dict, to_letter_dict
from scipy import sparse
from workbooks import make_workbook

import apriori_numba as an
from apriori_numba import Transactions

METHODS = [name.lower() for name in an.methods.__all__]
EMPTY_INPUTS = {
    "no baskets": lambda: Transactions.from_baskets([]),
    "no items": lambda: Transactions.from_baskets([[], []]),
    "no weight": lambda: Transactions.from_baskets(parse_baskets("ab"), weights=[0]),
    "no rows": lambda: Transactions.from_onehot(np.zeros((0, 3))),
    "no columns": lambda: Transactions.from_onehot(sparse.csr_array((3, 0))),
    "empty long": lambda: Transactions.from_long(
        pd.DataFrame(columns=["k", "i"]), by="k", item="i"
    ),
    "empty table": lambda: Transactions.from_table(an.datasets.iris(0)),
    "empty frame": lambda: Transactions.from_baskets(pd.DataFrame()),
    "no parts": lambda: Transactions.concat([]),
}


@pytest.mark.parametrize("make", EMPTY_INPUTS.values(), ids=EMPTY_INPUTS)
def test_empty_input_gives_empty_results(make, tmp_path):
    data = make()
    choices = [{"method": m, "min_support": 0.5} for m in METHODS] + [{"top_k": 3}]
    for options in choices + [{"kind": kind, "min_count": 1} for kind in an.checks.KINDS]:
        itemsets = an.mine(data, **options)
        assert len(itemsets.rules().to_pandas()) == len(itemsets) == 0
    itemsets.save(tmp_path / "none.parquet")
    assert len(an.load(tmp_path / "none.parquet")) == 0
    assert repr(data).startswith("Transactions")
    assert len(data.to_onehot()) == len(data)


@pytest.mark.parametrize("method", METHODS)
def test_one_item(method):
    assert to_letter_dict(an.mine(parse_baskets("a*3"), min_count=1, method=method)) == {"a": 3}


def test_million_distinct_items():
    items = np.arange(1_000_000)
    data = sparse.csr_array((np.ones(len(items), bool), items, np.arange(0, len(items) + 1, 2)))
    assert np.bincount(an.mine(data, min_count=1)["length"]).tolist() == [0, 1_000_000, 500_000]


def test_basket_of_100_000_items():
    baskets = [range(100_000), [5, 7, 9], [7, 9]]
    itemsets = an.mine(baskets, min_count=2, max_length=2)
    assert to_dict(itemsets) == {(5,): 2, (7,): 3, (9,): 3, (5, 7): 2, (5, 9): 2, (7, 9): 3}
    with pytest.raises(an.TooManyResults):
        an.mine(baskets[:1], min_count=1, max_length=2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [2**40, 2**55])
def test_huge_weights(method, scale, layout):
    baskets = naive.make_random_baskets(1, 40)
    weights = [scale * (1 + row % 3) + row for row in range(40)]
    itemsets = an.mine(
        Transactions.from_baskets(baskets, weights=weights), min_count=9 * scale, method=method
    )
    assert to_dict(itemsets) == naive.find_itemsets(baskets, 9 * scale, weights)
    assert ((itemsets.rules()["lift"] > 0) & (itemsets.rules()["lift"] < 10)).all()


def test_total_weight_beyond_64_bits_is_rejected():
    half = Transactions.from_baskets(parse_baskets("a"), weights=[2**62])
    with expect_error(parameter="weights"):
        Transactions.concat([half, half])


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -1, 80])
def test_invalid_confidence_is_rejected(value):
    with expect_error(parameter="min_confidence"):
        an.mine(parse_baskets("ab"), min_count=1).rules(value)


def test_repeated_column_names_and_multiindexes():
    frame = pd.DataFrame([[1, 2, 3]], columns=["k", "i", "i"])
    for build in (Transactions.from_table, lambda f: Transactions.from_long(f, by="k", item="i")):
        with expect_error("repeated_column", column="i"):
            build(frame)
    index = pd.MultiIndex.from_tuples([("x", 1), ("y", 2)])
    data = Transactions.from_onehot(pd.DataFrame({"a": [0, 1]}, index=index))
    assert data.containing("a").tolist() == [("y", 2)]


def test_generator_that_reuses_one_list():
    def iter_baskets():
        basket = []
        for item in "abc":
            basket[:] = item
            yield basket

    assert naive.list_baskets(Transactions.from_baskets(iter_baskets())) == [["a"], ["b"], ["c"]]


def corrupt_bytes(content, rng):
    data = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        position = rng.randrange(len(data) + 1)
        data[position : position + rng.choice([1, 1, 1, 0, 9])] = rng.choice(
            [rng.randbytes(1), b"", *(bytes([byte]) for byte in b'",\n[}1')]
        )
    return bytes(data[: rng.choice([len(data)] * 4 + [rng.randrange(len(data) + 1)])])


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", b"milk,tea\ntea\nbread,milk,jam\n", {}),
        (
            "a.csv",
            b"id,item,q\n1,tea,2\n1,jam,1\n2,tea,1\n",
            {"by": "id", "item": "item", "quantity": "q"},
        ),
        ("a.csv", b"tea,jam\n1,0\n1,1\n", {}),
        ("a.csv", b"x,y\n1.5,a\n2,b\n3,a\n4,\n", {"layout": "table"}),
        ("a.dat", b"1 2 3\n2 3\n", {}),
        ("a.dat.gz", gzip.compress(b"1 2 3\n2 3\n", mtime=0), {}),
        ("a.parquet", pd.DataFrame({"items": [["a", "b"], ["a"]]}).to_parquet(), {}),
        ("a.csv", b"id,x\n1,\"['a', 'b']\"\n2,\"{a,c}\"\n", {"by": "id"}),
        ("a.txt", b"@ITEM=1=tea\n@ITEM=2=jam\n1 2 3\n#\n2 3\n", {}),
        ("a.txt", b" id  item\n 1  tea\n 1 \t jam\n", {"by": "id", "item": "item", "sep": " "}),
        ("a.arff", b"@attribute a {t}\n@attribute 'b c' real\n@data\nt,1\n?,2\n{1 3}\n", {}),
        ("a.json", b'[["a", "b"], ["a", 1], []]', {}),
        ("a.jsonl", b'{"k": 1, "i": "a"}\n{"k": 1, "i": "b"}\n', {"by": "k", "item": "i"}),
        ("a.json", b'[{"x": 1, "y": "a"}, {"x": 2.5, "y": null}]', {"layout": "table"}),
        *(
            (
                f"a{suffix}",
                make_workbook(suffix, {"s": [["a", "b"], [1, 1], [None, 1]]}, (1, 2)),
                {},
            )
            for suffix in (".xlsx", ".xls", ".ods")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_corrupt_file_is_read_or_rejected(tmp_path, name, content, options):
    rng, rejected_count = random.Random(0), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 100))):
        (tmp_path / name).write_bytes(corrupt_bytes(content, rng))
        with warnings.catch_warnings(action="ignore", category=an.DataWarning):
            try:
                data = an.read(tmp_path / name, **options)
            except an.InputError:
                rejected_count += 1
                continue
        itemsets = to_dict(an.mine(data, min_count=1, max_length=2))
        assert all(data.count(itemset) == count for itemset, count in itemsets.items())
    assert rejected_count


def test_corrupt_result_loads_unchanged_or_is_rejected(tmp_path):
    rng, path = random.Random(0), tmp_path / "result.parquet"
    itemsets = an.mine(parse_baskets("abc ab a"), min_count=1)
    for result in (itemsets, itemsets.rules()):
        result.save(path)
        content = path.read_bytes()
        for _ in range(int(os.environ.get("FUZZ_ROUNDS", 100))):
            path.write_bytes(corrupt_bytes(content, rng))
            with contextlib.suppress(an.InputError):
                assert to_dict(an.load(path)) == to_dict(result)
