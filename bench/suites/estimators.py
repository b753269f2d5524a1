"""The rule ensembles: scores and fitting times, against a small tree and gradient boosting."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import BaseEstimator, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from apriori_numba.estimators import RuleEnsembleClassifier, RuleEnsembleRegressor

from ..comparison import Context
from ..measurement import measure_ms, measure_peak_mb
from ..report import RATIO, Row, Table

_ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "gain", "loss", "hours", "country", "income"),
)
_ADULT_TRAINING_ROWS = 26_048
_RULES, _TREE, _BOOSTING = "20 rules", "Tree of 21 leaves", "Gradient boosting"
_CLASSIFIERS = {
    _RULES: RuleEnsembleClassifier(),
    _TREE: DecisionTreeClassifier(max_leaf_nodes=21, random_state=0),
    _BOOSTING: HistGradientBoostingClassifier(random_state=0),
}
_REGRESSORS = {
    _RULES: RuleEnsembleRegressor(),
    _TREE: DecisionTreeRegressor(max_leaf_nodes=21, random_state=0),
    _BOOSTING: HistGradientBoostingRegressor(random_state=0),
}


def _iter_adult_rows(directory: Path) -> Iterator[Row]:
    path = directory / "adult.data.gz"
    frame = pd.read_csv(path, names=_ADULT_COLUMNS, skipinitialspace=True, na_values="?")
    income = frame.pop("income") == ">50K"
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
    train, test = slice(_ADULT_TRAINING_ROWS), slice(_ADULT_TRAINING_ROWS, None)
    for name, model in _CLASSIFIERS.items():
        features = pd.get_dummies(frame) if name == _TREE else frame
        fit_ms = measure_ms(partial(model.fit, features[train], income[train]))
        auc = roc_auc_score(income[test], model.predict_proba(features[test])[:, 1])
        yield {
            "Model": name,
            "Accuracy, %": 100 * model.score(features[test], income[test]),
            "AUC": f"{auc:.3f}",
            "Fit ms": fit_ms,
            "Predict ms": measure_ms(partial(model.predict, features[test])),
        }


def _iter_score_rows(
    models: dict[str, BaseEstimator], data_sets: dict[str, tuple[np.ndarray, np.ndarray]]
) -> Iterator[Row]:
    splitter = StratifiedKFold if is_classifier(models[_RULES]) else KFold
    folds, rows = splitter(5, shuffle=True, random_state=0), []
    for name, (features, target) in data_sets.items():
        scores = {
            x: cross_val_score(models[x], features, target, cv=folds) for x in (_RULES, _TREE)
        }
        rows.append({"Data": name} | {x: 100 * float(each.mean()) for x, each in scores.items()})
        yield rows[-1]
    yield {"Data": "Mean"} | {x: statistics.mean(row[x] for row in rows) for x in (_RULES, _TREE)}


def _iter_scaling_rows(context: Context) -> Iterator[Row]:
    for row_count in context.scale_size(5_000), context.scale_size(50_000):
        features, values = datasets.make_friedman1(row_count, noise=1, random_state=0)
        for name, models, target in (
            ("A number", _REGRESSORS, values),
            ("2 classes", _CLASSIFIERS, pd.qcut(values, 2, labels=False)),
            ("5 classes", _CLASSIFIERS, pd.qcut(values, 5, labels=False)),
        ):
            ours, peer = (partial(models[x].fit, features, target) for x in (_RULES, _BOOSTING))
            peak_mb = measure_peak_mb(ours)
            our_ms, peer_ms = (measure_ms(fit, 1, warm_up=False) for fit in (ours, peer))
            yield {
                "Target": name,
                "Rows": row_count,
                f"{_RULES}, ms": our_ms,
                "MB": peak_mb,
                f"{_BOOSTING}, ms": peer_ms,
                RATIO: peer_ms / our_ms,
            }


def run_estimators(context: Context) -> Iterator[Table]:
    """The rule ensembles against a decision tree and scikit-learn's histogram gradient boosting."""
    if (directory := context.catalog.directory) is not None:
        title = f"Income in Adult: trained on {_ADULT_TRAINING_ROWS:,} rows, and scored on the rest"
        yield Table(title, _iter_adult_rows(directory))
    names = "iris", "wine", "breast_cancer", "digits"
    data_sets = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in names}
    yield Table("Accuracy over five folds, %", _iter_score_rows(_CLASSIFIERS, data_sets))
    exercises, measurements = datasets.load_linnerud(return_X_y=True)  # It has only 20 rows.
    data_sets = {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "linnerud, waist": (exercises, measurements[:, 1]),
        "friedman1": datasets.make_friedman1(1_000, noise=1, random_state=0),
    }
    yield Table("R² over five folds, %", _iter_score_rows(_REGRESSORS, data_sets))
    yield Table("Fitting 10 numeric columns", _iter_scaling_rows(context))
