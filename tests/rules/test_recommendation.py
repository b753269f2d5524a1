"""`recommend` and `matches`, against their definitions."""

import pickle
import sys
from pathlib import Path

import naive
import numpy as np
import pytest
import shop
from assertions import expect_error
from samples import make_random_case, make_random_rules

import apriori_numba as an

pytestmark = pytest.mark.filterwarnings("ignore:The data lacks")


@pytest.mark.bounds_checked
@pytest.mark.parametrize("n", [1, 3, 100])
def test_recommend_matches_oracle(n):
    for seed in range(24):
        rules, by = make_random_rules(seed), ["confidence", "lift"][seed % 3 % 2]
        baskets = dict(enumerate(naive.make_random_baskets(seed + 2, 20), 100))
        counts, fill = make_random_case(seed, 50)[2].item_counts(), seed >= 12
        candidates = counts.index[seed % 2 :: 2] if seed % 12 >= 6 else None
        ranked = rules.top(len(rules), by).to_pandas()[["antecedent", "consequent", by]]
        best_sellers = sorted(counts.index[counts > 0], key=lambda item: (-counts[item], item))
        ranked = [*ranked.to_numpy(), *(((), [item], -1) for item in best_sellers if fill)]
        expected, allowed = [], set(counts.index if candidates is None else candidates)
        for key, basket in baskets.items():
            best = {}
            for antecedent, consequent, score in ranked:
                if set(antecedent) <= set(basket):
                    for item in sorted(allowed.intersection(consequent) - set(basket)):
                        best.setdefault(item, [key, item, score, antecedent])
            expected += list(best.values())[:n]
        frame = rules.recommend(baskets, n, by, candidates=candidates, fill=fill)
        assert list(frame) == ["basket", "item", "score", "antecedent"]
        assert frame.fillna({"score": -1}).to_numpy().tolist() == expected


def test_recommend_gives_records_a_value_of_their_missing_column(iris):
    rules = an.mine(iris, min_count=5).rules(0.7, consequent_in="species")
    records = an.datasets.iris()
    predictions = rules.recommend(
        an.Transactions.from_table(records.drop(columns="species"), like=iris), 1
    )
    assert (
        predictions["item"].to_numpy() == "species=" + records["species"][predictions["basket"]]
    ).sum() > 140


def test_fill_gives_records_one_value_of_each_missing_column(iris):
    rules = an.find_item_rules(iris[10:]).filter(consequent_has="species=setosa", min_count=30)
    frame = rules.recommend(iris.drop("species")[[0, 140]], fill=True)
    assert frame["item"].tolist() == ["species=setosa", "species=versicolor"]
    assert frame["score"].isna().tolist() == [False, True]


def test_fill_adds_no_group_and_candidates_accept_a_level():
    baskets = an.Transactions.from_baskets(naive.parse_baskets("ad*3 b*2 c e f g h i"))
    rules = an.find_item_rules(baskets.with_parents(shop.LEVELS))
    assert rules.recommend([[]], 3, fill=True)["item"].tolist() == ["a", "d", "b"]
    assert rules.recommend([["a"]], candidates="aisle", fill=True)["item"].tolist() == ["aisle=y"]


def test_fill_and_candidates_use_product_codes():
    data = shop.make_transactions(shop.make_sales(0), name="text")
    frame = an.find_item_rules(data).recommend([[]], candidates=["c", "A of 0"], fill=True)
    assert frame[["item", "code"]].to_numpy().tolist() == [["A of 0", "a"], ["C of 0", "c"]]


def test_unknown_candidates_warn_unless_all_are_unknown():
    rules = an.find_item_rules([["tea", "jam", "fig"]])
    with pytest.warns(an.DataWarning, match="'new'"):
        assert rules.recommend([["tea"]], candidates={"jam", "new"})["item"].tolist() == ["jam"]
    with expect_error("unknown_item", parameter="candidates", value="jams"):
        rules.recommend([["tea"]], candidates=["jams", "new"])
    assert rules.recommend([["tea"]], candidates=[], fill=True).empty


@pytest.mark.parametrize(
    "options", [{"candidates": [1.5]}, {"candidates": np.ones(2, bool)}, {"fill": "no"}]
)
def test_recommend_rejects_invalid_arguments(options):
    with expect_error("invalid_value", parameter=next(iter(options))):
        an.find_item_rules([["a", "b"]]).recommend([["a"]], **options)


@pytest.fixture(params=["pickle", "Parquet"])
def reload(request, tmp_path):
    def save_and_load(rules):
        if request.param == "pickle":
            return pickle.loads(pickle.dumps(rules))
        rules.save(tmp_path / "rules.parquet")
        return an.load(tmp_path / "rules.parquet")

    return save_and_load


def test_fill_after_reloading_is_unchanged_or_an_error(reload):
    outcomes = set()
    for seed in range(12):
        rules = make_random_rules(seed)
        copy, rules = reload(reload(rules[:30])[: 1 + seed]), rules[: 1 + seed]
        for n in (1, 2, 4, 50):
            try:
                frame = copy.recommend([[], [0]], n, fill=True)
                assert frame.equals(rules.recommend([[], [0]], n, fill=True))
                outcomes.add("unchanged")
            except an.InputError as error:
                outcomes.add((error.code, error.parameter))
    assert outcomes == {"unchanged", ("unknown_best_sellers", "fill")}


def test_fill_after_reloading_stops_at_the_count_of_an_omitted_item(reload):
    baskets = naive.parse_baskets("ab*5 cd*2 z*3")
    rules = reload(an.find_item_rules(baskets))
    assert rules.recommend([["c"]], 3, fill=True)["item"].tolist() == ["d", "a", "b"]
    assert rules.recommend([[]], candidates=["a", "d"], fill=True)["item"].tolist() == ["a", "d"]
    for options in {"n": 3}, {"candidates": ["a", "z"]}:
        with expect_error("unknown_best_sellers", parameter="fill"):
            rules.recommend([[]], fill=True, **options)
    with expect_error("unknown_best_sellers", parameter="fill"):
        reload(rules.evaluate(baskets)).recommend([[]], 1, fill=True)


def test_fill_with_files_that_lack_the_count_of_omitted_items():
    directory = Path(__file__).parents[1] / "saved"
    frame = an.load(directory / "rules-v2.parquet").recommend([[]], fill=True)
    assert frame["item"].tolist() == ["mug", "tea", "C"]
    for name in ("rules-v1.parquet", "rules-v3.parquet"):
        with expect_error("unknown_best_sellers", parameter="fill"):
            an.load(directory / name).recommend([[]], 1, fill=True)


def test_matches_agrees_with_oracle(batching):
    for seed in range(16):
        rules, (baskets, _, data, _) = make_random_rules(seed), make_random_case(seed + 2, 30)
        matrix = rules.matches(data)
        assert (matrix.dtype, matrix.shape) == (bool, (len(data.keys), len(rules)))
        matrix.check_format()
        assert matrix.has_canonical_format
        assert matrix.toarray().tolist() == [
            [set(antecedent) <= set(basket) for antecedent in rules["antecedent"]]
            for basket in baskets
        ]


def test_matches_on_table_without_target_column(iris):
    rules = an.mine(iris, min_count=10).rules(consequent_in="species")
    matrix = rules.matches(iris.drop("species"))
    assert matrix.sum(axis=0).tolist() == rules["antecedent_count"].tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="needs an interval timer")
def test_recommend_is_interrupted_within_a_second_of_cpu_time(python):
    """Each basket contains all items, so its search visits every rule."""
    output = python(
        """
        import signal, time
        import numpy as np
        import apriori_numba as an
        rules = an.mine([range(13)], min_count=1).rules()
        baskets = an.Transactions.from_onehot(np.ones((200_000, 13), bool))
        rules.recommend(baskets[:100])
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        start_time = time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, 0.5)
            rules.recommend(baskets)
        except KeyboardInterrupt:
            print(time.process_time() - start_time - 0.5)
        """,
        NUMBA_NUM_THREADS="1",
    )
    assert float(output) < 1
