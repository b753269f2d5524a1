"""Published answers on public data. These run only with `--data DIRECTORY`."""

import pandas as pd
import pytest
from naive import to_dict

import apriori_numba as an

ADULT = "age work weight school years marital job family race sex gain loss hours land income"


@pytest.mark.parametrize(
    ("name", "count", "sizes"),
    [
        ("chess", 2238, [48_731, 23_892, 891, 23_892]),
        ("chess", 1598, [1_272_932, 369_450, 11_463, 372_603]),
        ("mushroom", 407, [3_755_511, 12_843, 1_442, 21_145]),
        ("mushroom", 41, [None, 76_198, 12_037, 164_525]),
        ("retail", 89, [7_589, 7_572, 3_452, 7_572]),
        ("retail", 9, [240_852, 189_077, 75_200, 191_265]),
        ("T10I4D100K", 100, [27_532, 26_806, 4_054, 26_852]),
        ("T10I4D100K", 20, [129_875, 107_822, 50_258, 109_940]),
        ("BMS-WebView-1", 36, [461_521, 64_762, 15_179, 88_770]),
    ],
)
def test_fimi_data(data_directory, name, count, sizes):
    data = an.read(data_directory / f"{name}.dat.gz")
    for kind, size in zip(["all", "closed", "maximal", "generators"], sizes, strict=True):
        if size is None:
            with pytest.raises(an.TooManyResults):
                an.mine(data, min_count=count)
        else:
            assert len(an.mine(data, min_count=count, kind=kind)) == size


@pytest.mark.filterwarnings("ignore:Some items differ only in letter case")
@pytest.mark.parametrize(
    ("name", "options", "count", "expected"),
    [
        ("store_data.csv", {}, 23, (7_501, 119, 1_443)),
        ("BreadBasket_DMS.csv", {"by": "Transaction", "item": "Item"}, 10, (9_531, 95, 537)),
        (
            "online_retail.csv.gz",
            {"by": "InvoiceNo", "item": "StockCode"},
            130,
            (25_900, 4_070, 7_538),
        ),
    ],
)
def test_exports(data_directory, name, options, count, expected):
    data = an.read(data_directory / name, **options)
    assert (len(data), len(data.items), len(an.mine(data, min_count=count))) == expected


@pytest.mark.filterwarnings("ignore:Some items differ only in letter case")
@pytest.mark.parametrize(
    ("customer", "basket_count", "total"),
    [(None, 20_728, 10_644_560.42), ("CustomerID", 20_529, 10_165_920.50)],
)
def test_returns_in_online_retail(data_directory, customer, basket_count, total):
    columns = {"by": "InvoiceNo", "item": "StockCode", "quantity": "Quantity", "customer": customer}
    data = an.read(
        data_directory / "online_retail.csv.gz", **columns, value=["Quantity", "UnitPrice"]
    )
    values = an.mine(data, min_count=1, max_length=1).valued(data)["value"]
    assert (len(data), round(values.sum(), 2)) == (basket_count, total)
    assert any("3,188 rows" in sentence for sentence in data.read_log) == bool(customer)


def test_adult(data_directory):
    data = an.read(
        data_directory / "adult.data.gz", layout="table", header=ADULT.split(), missing="?"
    )
    assert (len(data), data.count("gain<114"), data.count("income=>50K")) == (32_561, 29_849, 7_841)


def test_groceries(data_directory):
    data = an.read(data_directory / "groceries.csv")
    for support, confidence, sizes in [
        (0.001, 0.5, (13_492, 5_829, 5_668)),
        (0.001, 0.8, (13_492, 413, 410)),
        (0.006, 0.25, (747, 467, 463)),
    ]:
        itemsets = an.mine(data, min_support=support)
        rules = itemsets.rules(confidence)
        assert (
            len(itemsets),
            len(rules),
            len(itemsets.rules(confidence, max_consequent=1)),
        ) == sizes
    assert to_dict(rules)[("herbs",), ("root vegetables",)] == pytest.approx(
        (69, 0.43125, 3.956477)
    )
    assert len(rules.significant(correction="bonferroni")) == 336
    for other in (
        an.read(data_directory / "groceries_onehot.csv.gz"),
        an.read(data_directory / "groceries_one_column.csv", item_sep=","),
    ):
        # The copies spell a few products differently.
        assert sorted(an.mine(other, min_support=0.006)["count"]) == sorted(itemsets["count"])


@pytest.mark.parametrize(
    ("name", "log_p", "leverage"),
    [
        ("groceries.csv", [-190.609, -42.078], [0.0262914, 0.0075671]),
        ("mushroom.dat.gz", [-4199.774, -3499.528], [0.2109358, 0.1651565]),
    ],
)
def test_best_rules(data_directory, name, log_p, leverage):
    data = an.read(data_directory / name)
    assert (
        an.best_rules(data, 100, by="fisher_p")["log_fisher_p"][[0, -1]].round(3).tolist() == log_p
    )
    assert an.best_rules(data, 100)["leverage"][[0, -1]].round(7).tolist() == leverage


def test_the_hierarchy_of_groceries_as_in_arules(data_directory):
    groups = pd.read_csv(data_directory / "groceries_taxonomy.csv")[["item", "group"]]
    found = an.mine(
        an.read(data_directory / "groceries.csv").with_parents(groups), min_support=0.005
    )
    assert (len(found), len(found.rules(0.5, max_consequent=1))) == (8_840, 8_062)
