"""The rule ensembles: scikit-learn's conventions, their stated model, and their accuracy."""

import importlib
import re
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from assertions import expect_error
from sklearn import datasets
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import estimator_checks

from apriori_numba.estimators import RuleEnsembleClassifier, RuleEnsembleRegressor

ESTIMATORS = (RuleEnsembleClassifier, RuleEnsembleRegressor)
ADULT = "age work weight school years marital job family race sex gain loss hours land income"
parametrize_estimators = pytest.mark.parametrize("estimator_type", ESTIMATORS)


def make_table(seed, row_count=300):
    """Make columns of each type, with a tenth of their cells missing, and three noisy classes."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, row_count),
            "score": rng.normal(size=row_count).round(2),
            "city": rng.choice(["Bern", "Graz", "Lyon", "Oslo"], row_count),
            "plan": pd.Categorical(rng.choice(["free", "paid"], row_count)),
            "member": pd.array(rng.random(row_count) < 0.5, "boolean"),
        }
    )
    signal = 1 * frame["age"].between(30, 60) + ((frame["city"] == "Oslo") | (frame["score"] > 1))
    labels = np.where(rng.random(row_count) < 0.1, rng.integers(3, size=row_count), signal)
    return frame.mask(rng.random(frame.shape) < 0.1), labels


def match_label(frame, label):
    """Evaluate the text of a condition with pandas."""
    if match := re.fullmatch(r"(\w+)=(.*)", label):
        return frame[match[1]].astype(str).eq(match[2]).to_numpy()
    return frame[["age", "score"]].eval(label).to_numpy()


def match_rules(frame, rules):
    masks = [np.all([match_label(frame, x) for x in labels], 0) for labels in rules["conditions"]]
    return np.transpose(masks)


@estimator_checks.parametrize_with_checks([each(max_rules=2) for each in ESTIMATORS])
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@parametrize_estimators
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_scikit_learn_check_of_feature_names_passes(estimator_type, check):
    check(estimator_type.__name__, estimator_type(max_rules=2))


@pytest.mark.bounds_checked
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("estimator_type", "class_count"),
    [(RuleEnsembleClassifier, 2), (RuleEnsembleClassifier, 3), (RuleEnsembleRegressor, 3)],
)
def test_score_is_intercept_plus_weights_of_matching_rules(estimator_type, class_count, seed):
    (frame, labels), (other, _) = make_table(seed), make_table(seed + 100, 70)
    weights, max_length = np.random.default_rng(seed).uniform(0, 3, len(frame)), seed + 1
    model = estimator_type(6, max_length).fit(frame, labels % class_count, weights)
    rules = model.rules_
    assert 2 <= len(rules) <= 6
    for conditions in rules["conditions"]:
        assert len(re.findall("[<>]=?|=", " ".join(conditions))) <= max_length
    supports = np.average(match_rules(frame, rules), axis=0, weights=weights)
    np.testing.assert_allclose(rules["support"], supports)

    other.loc[:20, "city"] = "Rome"
    np.testing.assert_array_equal(model.transform(other), matches := match_rules(other, rules))
    expected = (matches @ rules.filter(like="weight").to_numpy() + model.intercept_).squeeze()
    np.testing.assert_allclose(getattr(model, "decision_function", model.predict)(other), expected)


@parametrize_estimators
def test_planted_conjunction_is_found(estimator_type):
    frame, _ = make_table(0, 2000)
    target = (frame["age"].between(30, 59) & (frame["city"] == "Oslo")).astype(int)
    model = estimator_type(bins={"age": [20, 30, 45, 60]}).fit(frame, target)
    assert model.rules_["conditions"].tolist() == [("30<=age<60", "city=Oslo")]
    assert model.get_feature_names_out().tolist() == ["30<=age<60 & city=Oslo"]


@parametrize_estimators
@pytest.mark.parametrize("seed", range(2))
def test_integer_weights_equal_repeated_rows(estimator_type, seed):
    frame, labels = make_table(seed)
    weights = np.random.default_rng(seed).integers(4, size=len(frame))
    rows = np.repeat(frame.index, weights)[::-1]
    expected = estimator_type(8).fit(frame.loc[rows], labels[rows]).rules_
    pd.testing.assert_frame_equal(estimator_type(8).fit(frame, labels, weights).rules_, expected)


@parametrize_estimators
def test_weights_that_sum_to_one_equal_no_weights(estimator_type):
    frame, labels = make_table(0, 256)
    model = estimator_type(4).fit(frame, labels, np.full(256, 1 / 256))
    pd.testing.assert_frame_equal(model.rules_, estimator_type(4).fit(frame, labels).rules_)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_regressor_does_not_depend_on_unit_of_target(scale):
    frame, values = make_table(0)
    expected = RuleEnsembleRegressor(4).fit(frame, values).predict(frame)
    model = RuleEnsembleRegressor(4).fit(frame, values * scale)
    np.testing.assert_allclose(model.predict(frame) / scale, expected)


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.table, pd.DataFrame.to_numpy, lambda x: x.to_numpy().tolist()]
)
def test_table_types_give_equal_predictions(convert):
    frame, labels = make_table(0)
    expected = RuleEnsembleClassifier(4).fit(frame, labels).predict_proba(frame)
    model = RuleEnsembleClassifier(4).fit(convert(frame), labels)
    np.testing.assert_allclose(model.predict_proba(convert(frame)), expected)


@parametrize_estimators
def test_row_of_missing_cells_meets_no_rule(estimator_type):
    frame, labels = make_table(0)
    model = estimator_type(4).fit(frame, labels)
    for cell in None, np.nan, pd.NA:
        assert not model.transform(pd.DataFrame([dict.fromkeys(frame, cell)])).any()


@pytest.mark.parametrize("cell", [1.5, "a", None])
def test_constant_columns_give_only_an_intercept(cell):
    frame = pd.DataFrame({"x": [cell] * 4})
    classifier = RuleEnsembleClassifier().fit(frame, list("abbb"))
    assert classifier.rules_.shape == (0, 3)
    np.testing.assert_allclose(classifier.predict_proba(frame[:1]), [[0.25, 0.75]])
    np.testing.assert_allclose(RuleEnsembleRegressor().fit(frame, [1, 2, 3, 6]).predict(frame), 3)


@pytest.mark.filterwarnings("error")
def test_many_classes_share_the_rules():
    codes = np.tile(np.arange(32), 10)
    bits = pd.DataFrame({f"bit{index}": codes >> index & 1 for index in range(5)})
    model = RuleEnsembleClassifier(6).fit(bits, labels := codes.astype(str))
    assert model.rules_.columns[1:-1].tolist() == [f"weight_{x}" for x in sorted(set(labels))]
    assert model.score(bits, labels) == 1


@parametrize_estimators
def test_invalid_input_is_named(estimator_type):
    frame, labels = make_table(0, 40)
    model = estimator_type(2).fit(frame, labels)
    with expect_error("non_numeric_cell", column="age"):
        model.predict(frame.assign(age="old", score=0))
    with expect_error("non_item_column", column="name"):
        model.fit(frame.assign(name=[f"customer {index}" for index in frame.index]), labels)
    with pytest.raises(NotFittedError):
        model.predict(frame)
    with expect_error("constant_target", column="churn"):
        model.fit(frame, pd.Series(1, frame.index, name="churn"))
    with expect_error("missing_target", column="churn"):
        model.fit(frame, pd.Series(labels, dtype=object, name="churn").replace(2, None))
    with expect_error("invalid_weight", column="share", value=-1):
        model.fit(frame, labels, pd.Series(labels - 1, name="share"))
    with expect_error("invalid_value", parameter="X"):
        model.fit(frame[:0], labels[:0])
    for parameter in "max_rules", "max_length", "bins":
        with expect_error("invalid_value", parameter=parameter):
            estimator_type(**{parameter: 0}).fit(frame, labels)


def test_regressor_recovers_weights_of_noiseless_target():
    frame, _ = make_table(0)
    target = 5 + 3 * (frame["city"] == "Oslo") - 2 * (frame["plan"] == "paid")
    model = RuleEnsembleRegressor().fit(frame, target)
    assert model.rules_["conditions"].tolist() == [("city=Oslo",), ("plan=paid",)]
    np.testing.assert_allclose(model.rules_["weight"], [3, -2], atol=1e-3)


def test_regressor_rejects_text_target():
    frame, _ = make_table(0, 40)
    with expect_error("text_target", column="plan"):
        RuleEnsembleRegressor().fit(frame, frame["plan"].fillna("free"))


def test_estimators_work_in_pipeline_and_parallel_grid_search():
    frame, labels = make_table(0)
    pipeline = make_pipeline(RuleEnsembleRegressor(6), RuleEnsembleClassifier())
    grid = {"ruleensembleclassifier__max_rules": [1, 5]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(frame, labels)
    assert search.best_params_ == {"ruleensembleclassifier__max_rules": 5}
    pipeline = make_pipeline(RuleEnsembleClassifier(6), LogisticRegression())
    assert pipeline.fit(frame, labels).score(*make_table(1)) > 0.75


@pytest.mark.parametrize(
    ("model", "tree", "load"),
    [
        (RuleEnsembleClassifier(), DecisionTreeClassifier, datasets.load_breast_cancer),
        (RuleEnsembleRegressor(), DecisionTreeRegressor, datasets.load_diabetes),
    ],
)
def test_cross_validated_score_exceeds_that_of_a_tree(model, tree, load):
    ours, theirs = (
        cross_val_score(each, *load(return_X_y=True), cv=KFold(3, shuffle=True, random_state=0))
        for each in (model, tree(max_leaf_nodes=21, random_state=0))
    )
    assert ours.mean() > theirs.mean()


def test_classifier_scores_on_adult(data_directory):
    path = data_directory / "adult.data.gz"
    frame = pd.read_csv(path, names=ADULT.split(), skipinitialspace=True, na_values="?")
    income, train, test = frame.pop("income"), slice(26_048), slice(26_048, None)
    model = RuleEnsembleClassifier().fit(frame[train], income[train])
    assert model.score(frame[test], income[test]) >= 0.855
    assert roc_auc_score(income[test], model.decision_function(frame[test])) >= 0.91


def test_package_does_not_import_scikit_learn(python):
    code = """
        import sys
        import apriori_numba as an, apriori_numba.cli
        print([getattr(an, name) for name in an.__all__] and "sklearn" in sys.modules)
    """
    assert python(code) == "False"


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "apriori_numba.estimators")
    with pytest.raises(ImportError, match=r"\[sklearn\]"):
        importlib.import_module("apriori_numba.estimators")
