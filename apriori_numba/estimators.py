"""scikit-learn estimators that predict an intercept plus the weight of each rule that a row meets.

This module needs the extra `[sklearn]`.
"""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from scipy.special import expit, logit, softmax
lazy from sklearn import config_context
lazy from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
lazy from sklearn.linear_model import LogisticRegression, Ridge
lazy from sklearn.utils import Tags, check_array, check_consistent_length
lazy from sklearn.utils.multiclass import check_classification_targets
lazy from sklearn.utils.validation import check_is_fitted, validate_data

from . import memory
from .checks import check_integer, format_values
from .data.table import Table, is_frame, to_pandas
from .exceptions import InputError, Parameter
from .extras import import_optional
from .subgroups.conditions import derive_conditions, match_conjunctions, merge_bounds
from .subgroups.ensemble import Likelihood, LinearModel, select_rules
from .subgroups.target import check_weights
from .subgroups.validation import check_condition_columns
from .typing import Array, Bins, Matrix, Weights

import_optional("sklearn", "sklearn")

__all__ = ["RuleEnsembleClassifier", "RuleEnsembleRegressor"]

type _Labels = Sequence[Any] | Array | pd.Series

_MAX_NEWTON_COEFFICIENTS = 100
"""With more coefficients, L-BFGS is faster than factorizing their Hessian."""
_BYTES_PER_TARGET = 48
"""The peak memory for each row and class."""


class _CategoricalLikelihood:
    """Logistic regression. Two classes have one output, and more have one each."""

    min_penalty = 0.5

    def __init__(self, class_indices: Array, class_count: int) -> None:
        subject = f"A model of {class_count:,} classes and {len(class_indices):,} rows"
        memory.require_bytes(_BYTES_PER_TARGET * class_count * len(class_indices), subject)
        self.strata, self._is_binary = class_indices, class_count == 2
        self.targets = np.arange(int(self._is_binary), class_count)[:, None] == class_indices

    def fit_intercepts(self, means: Array) -> Array:
        return logit(means) if self._is_binary else np.log(means) - np.log(means).mean()

    def fit(
        self, features: Array, targets: Array, weights: Array, penalty: float, start: LinearModel
    ) -> LinearModel:
        is_small = start.coefficients.size <= _MAX_NEWTON_COEFFICIENTS
        solver = "newton-cholesky" if is_small else "lbfgs"
        model = LogisticRegression(alpha=penalty, solver=solver, max_iter=1000, warm_start=True)
        model.intercept_, model.coef_ = start
        classes = targets[0] > 0.5 if self._is_binary else targets.argmax(axis=0)
        # With fewer than two rows a class, scikit-learn warns that the target may be continuous.
        copy_count = 1 + (len(classes) < 2 * len(targets))
        rows = np.arange(len(classes)).repeat(copy_count)
        model.fit(features[rows], classes[rows], weights[rows] / copy_count)
        return LinearModel(model.intercept_, model.coef_)

    def compute_moments(self, scores: Array) -> tuple[Array, Array]:
        probabilities = expit(scores) if self._is_binary else softmax(scores, axis=1)
        return probabilities, probabilities * (1 - probabilities)

    def estimate_dispersion(self, error_ratio: float) -> float:
        return 1.0


class _NormalLikelihood:
    """Ridge regression, of `values` that have a variance of 1."""

    min_penalty = 0.001

    def __init__(self, values: Array) -> None:
        self.strata, self.targets = np.zeros(len(values), np.int64), values[None]

    def fit_intercepts(self, means: Array) -> Array:
        return means

    def fit(
        self, features: Array, targets: Array, weights: Array, penalty: float, start: LinearModel
    ) -> LinearModel:
        model = Ridge(alpha=penalty).fit(features, targets[0], weights)
        return LinearModel(np.array([model.intercept_]), model.coef_[None])

    def compute_moments(self, scores: Array) -> tuple[Array, Array]:
        return scores, np.ones_like(scores)

    def estimate_dispersion(self, error_ratio: float) -> float:
        return error_ratio


class _RuleEnsemble(TransformerMixin, BaseEstimator):
    """The validation, the selection of rules and the transformer that both estimators share."""

    def __init__(self, max_rules: int = 20, max_length: int = 3, bins: Bins = 10) -> None:
        self.max_rules, self.max_length, self.bins = max_rules, max_length, bins

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rules_")

    def transform(self, X: Matrix) -> Array:
        """Convert each row to a 0 or 1 for each rule.

        Parameters
        ----------
        X : DataFrame or array
            The columns that `fit` had, in the same order.

        Returns
        -------
        numpy.ndarray
            A column for each row of `rules_`, which is 1 where all its conditions are met.

        Examples
        --------
        >>> model = RuleEnsembleRegressor(1).fit([[1], [2], [3], [4]], [0, 0, 9, 9])
        >>> model.transform([[2], [7]]).tolist()
        [[0.0], [1.0]]
        """
        return self._match_rules(X).astype(float)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : list of str, optional
            A name for each column of `X`. By default those that `rules_` shows.

        Returns
        -------
        numpy.ndarray
            The conditions of each rule, joined by `" & "`.

        Examples
        --------
        >>> model = RuleEnsembleRegressor(1).fit([[1], [2], [3], [4]], [0, 0, 9, 9])
        >>> model.get_feature_names_out(["age"]).tolist()
        ['age>=3']
        """
        check_is_fitted(self)
        names = self._get_column_names()
        new_names = names if input_features is None else list(input_features)
        if len(new_names) != len(names):
            raise InputError(
                t"{Parameter('input_features')} should have length equal to the number of "
                t"features, {len(names)}, not {len(new_names)}.",
                code="invalid_value",
            )
        if hasattr(self, "feature_names_in_") and new_names != names:
            raise InputError(
                t"{Parameter('input_features')} is not equal to feature_names_in_, which is "
                t"{format_values(names)}.",
                code="invalid_value",
            )
        renames = dict(zip(names, new_names, strict=True))
        labels = (
            (each._replace(column=renames[each.column]).label for each in rule)
            for rule in self._rules
        )
        return np.array(list(map(" & ".join, labels)), object)

    def _get_column_names(self) -> list[str]:
        default_names = (f"x{index}" for index in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", default_names))

    def _to_table(self, X: Matrix, *, reset: bool) -> Table:
        """Validate `X`. With `reset`, record its columns, and otherwise compare them with those."""
        frame = to_pandas(X) if is_frame(X) else pd.DataFrame(_check_cells(X), copy=False)
        validate_data(self, frame, reset=reset, skip_check_array=True)
        return Table.from_frame(frame.set_axis(self._get_column_names(), axis=1))

    def _prepare_fit(
        self, X: Matrix, y: _Labels, sample_weight: Weights
    ) -> tuple[Table, Array, Array]:
        """Validate the arguments of `fit`, and return them without the rows of weight 0."""
        self.__dict__.pop("rules_", None)  # If this fit fails, the estimator is not fitted.
        if y is not None and pd.isna(np.asarray(y)).any():
            message = t"{Parameter('y')} has missing values. Drop those rows."
            raise InputError(message, code="missing_target", column=getattr(y, "name", None))
        labels = validate_data(self, y=y)
        table = self._to_table(X, reset=True)
        check_consistent_length(table.index, labels)
        if not len(table):
            raise InputError(t"{Parameter('X')} has no rows.", code="invalid_value")
        weights = _check_sample_weight(sample_weight, len(table))
        if len(rows := np.flatnonzero(weights)) < len(table):
            table, labels, weights = table.take(rows), labels[rows], weights[rows]
        return table, labels, weights / min(weights.mean(), 1)

    def _select_rules(self, table: Table, likelihood: Likelihood, weights: Array) -> LinearModel:
        max_rules = check_integer("max_rules", self.max_rules)
        max_length = check_integer("max_length", self.max_length)
        check_condition_columns(table, self.bins)
        encoded = derive_conditions(table, self.bins, weights=weights)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            ensemble = select_rules(encoded, likelihood, weights, max_rules, max_length)
        self._rules = [merge_bounds(encoded.conditions[i] for i in rule) for rule in ensemble.rules]
        self._supports = ensemble.supports
        return ensemble.model

    def _set_model(self, model: LinearModel, weight_columns: Sequence[Hashable]) -> None:
        conditions = [tuple(each.label for each in rule) for rule in self._rules]
        self._model, self.intercept_ = model, model.intercepts.squeeze()[()]
        self.rules_ = pd.DataFrame(
            {
                "conditions": pd.Series(conditions, dtype=object),
                **dict(zip(weight_columns, model.coefficients, strict=True)),
                "support": self._supports,
            }
        )

    def _match_rules(self, X: Matrix) -> Array:
        check_is_fitted(self)
        return match_conjunctions(self._to_table(X, reset=False), self._rules)

    def _compute_scores(self, X: Matrix) -> Array:
        matches = self._match_rules(X)  # This raises `NotFittedError`, so it comes first.
        scores = self._model.compute_scores(matches)
        return scores[:, 0] if scores.shape[1] == 1 else scores


class RuleEnsembleClassifier(ClassifierMixin, _RuleEnsemble):
    """A logistic regression on a few rules, each a conjunction of conditions on columns.

    Parameters
    ----------
    max_rules : int, default 20
        The maximum number of rules, which all classes share.
    max_length : int, default 3
        The maximum number of conditions in a rule. An interval counts as two.
    bins : int, list of numbers, None, or a dict of those by column, default 10
        Where numeric columns are cut, as in `find_subgroups`.

    Attributes
    ----------
    rules_ : pandas.DataFrame
        The `conditions`, `weight` and `support` of each rule. With two classes, `weight` adds to
        the log odds of the second. With more, there is a column `weight_<class>` for each.
    intercept_ : float or numpy.ndarray
        The score of a row that meets no rule. With more than two classes, one for each.
    classes_ : numpy.ndarray
        The sorted labels.

    Examples
    --------
    >>> import pandas as pd
    >>> members = pd.DataFrame({"age": [20, 20, 70, 70], "plan": ["free", "paid"] * 2})
    >>> model = RuleEnsembleClassifier().fit(members, [0, 1, 0, 0], sample_weight=[50] * 4)
    >>> model.rules_[["conditions", "support"]]
                conditions  support
    0  (age<70, plan=paid)     0.25
    """

    def fit(self, X: Matrix, y: _Labels, sample_weight: Weights = None) -> Self:
        """Select the rules and fit their weights.

        Parameters
        ----------
        X : DataFrame or array
            A pandas, Polars or Arrow table, or a matrix. Cells may be text, categorical or missing.
        y : array or Series
            The class of each row.
        sample_weight : array or Series, optional
            A weight of 2 counts as two rows. Weights with a mean below 1 are scaled to that mean.

        Returns
        -------
        RuleEnsembleClassifier
            This estimator.

        Examples
        --------
        >>> RuleEnsembleClassifier().fit([[1], [2], [3], [4]], list("aabb")).classes_.tolist()
        ['a', 'b']
        """
        table, labels, weights = self._prepare_fit(X, y, sample_weight)
        check_classification_targets(labels)
        _check_not_constant(labels, getattr(y, "name", None))
        class_indices, self.classes_ = pd.factorize(labels, sort=True)
        likelihood = _CategoricalLikelihood(class_indices, len(self.classes_))
        columns = [f"weight_{label}" for label in self.classes_]
        model = self._select_rules(table, likelihood, weights)
        self._set_model(model, columns if len(columns) > 2 else ["weight"])
        return self

    def decision_function(self, X: Matrix) -> Array:
        """Add to `intercept_` the weights of the rules that each row meets.

        Parameters
        ----------
        X : DataFrame or array
            The columns that `fit` had, in the same order.

        Returns
        -------
        numpy.ndarray
            With two classes, the log odds of the second. With more, a column for each class.

        Examples
        --------
        >>> model = RuleEnsembleClassifier().fit([[1], [2], [3], [4]], list("aabb"))
        >>> (model.decision_function([[0], [5]]) > 0).tolist()
        [False, True]
        """
        return self._compute_scores(X)

    def predict_proba(self, X: Matrix) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : DataFrame or array
            The columns that `fit` had, in the same order.

        Returns
        -------
        numpy.ndarray
            A column for each of `classes_`.

        Examples
        --------
        >>> model = RuleEnsembleClassifier().fit([[1], [2]] * 50, ["a", "b"] * 50)
        >>> model.predict_proba([[2]]).round().tolist()
        [[0.0, 1.0]]
        """
        scores = self._compute_scores(X)
        return expit(np.outer(scores, [-1, 1])) if scores.ndim == 1 else softmax(scores, axis=1)

    def predict(self, X: Matrix) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : DataFrame or array
            The columns that `fit` had, in the same order.

        Returns
        -------
        numpy.ndarray
            One of `classes_` for each row.

        Examples
        --------
        >>> model = RuleEnsembleClassifier().fit([[1], [2], [3], [4]], list("aabb"))
        >>> model.predict([[0], [5]]).tolist()
        ['a', 'b']
        """
        scores = self._compute_scores(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


class RuleEnsembleRegressor(RegressorMixin, _RuleEnsemble):
    """A ridge regression on a few rules, each a conjunction of conditions on columns.

    Parameters
    ----------
    max_rules : int, default 20
        The maximum number of rules.
    max_length : int, default 3
        The maximum number of conditions in a rule. An interval counts as two.
    bins : int, list of numbers, None, or a dict of those by column, default 10
        Where numeric columns are cut, as in `find_subgroups`.

    Attributes
    ----------
    rules_ : pandas.DataFrame
        The `conditions`, `weight` and `support` of each rule. `weight` is in the target's unit.
    intercept_ : float
        The prediction for a row that meets no rule.

    Examples
    --------
    >>> import pandas as pd
    >>> staff = pd.DataFrame({"age": [20, 30, 40, 70] * 100})
    >>> RuleEnsembleRegressor().fit(staff, [40, 40, 40, 10] * 100).rules_.round(2)
       conditions  weight  support
    0  (age>=70,)   -30.0     0.25
    """

    def fit(self, X: Matrix, y: _Labels, sample_weight: Weights = None) -> Self:
        """Select the rules and fit their weights.

        Parameters
        ----------
        X : DataFrame or array
            A pandas, Polars or Arrow table, or a matrix. Cells may be text, categorical or missing.
        y : array or Series
            A finite number for each row.
        sample_weight : array or Series, optional
            A weight of 2 counts as two rows. Weights with a mean below 1 are scaled to that mean.

        Returns
        -------
        RuleEnsembleRegressor
            This estimator.

        Examples
        --------
        >>> len(RuleEnsembleRegressor().fit([[1], [2], [1], [2]], [0, 9, 0, 9]).rules_)
        1
        """
        table, labels, weights = self._prepare_fit(X, y, sample_weight)
        values = _check_numeric_target(labels, name := getattr(y, "name", None))
        _check_not_constant(values, name)
        mean = np.average(values, weights=weights)
        scale = np.abs(deviations := values - mean).max()  # Their squares might overflow.
        scale *= np.sqrt(np.average((deviations / scale) ** 2, weights=weights))
        model = self._select_rules(table, _NormalLikelihood(deviations / scale), weights)
        model = LinearModel(mean + scale * model.intercepts, scale * model.coefficients)
        self._set_model(model, ["weight"])
        return self

    def predict(self, X: Matrix) -> Array:
        """Add to `intercept_` the weights of the rules that each row meets.

        Parameters
        ----------
        X : DataFrame or array
            The columns that `fit` had, in the same order.

        Returns
        -------
        numpy.ndarray
            A number for each row.

        Examples
        --------
        >>> model = RuleEnsembleRegressor().fit([[1], [2]] * 100, [0, 9] * 100)
        >>> model.predict([[2]]).round().tolist()
        [9.0]
        """
        return self._compute_scores(X)


def _check_cells(X: Matrix) -> Array:
    """Convert `X` to a matrix. The numbers in lists stay numbers, even beside text."""
    cells = check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
    for cell_type in set(map(type, cells.flat)) if cells.dtype == object else ():
        if not issubclass(cell_type, Hashable):
            raise TypeError(
                f"Each cell of the X argument must be a string or a number, not a {cell_type}."
            )
    return cells


def _check_sample_weight(sample_weight: Weights, row_count: int) -> Array:
    if sample_weight is None:
        return np.ones(row_count)
    weights, parameter = np.asarray(sample_weight, float), Parameter("sample_weight")
    if weights.shape != (row_count,):
        message = t"{parameter} must have the shape ({row_count},), not {weights.shape}."
        raise InputError(message, code="length_mismatch")
    if not weights.any():  # scikit-learn's checks require the word "zero".
        raise InputError(t"{parameter} is zero in every row.", code="invalid_weight")
    check_weights(weights, getattr(sample_weight, "name", None) or parameter.name)
    return weights


def _check_not_constant(labels: Array, name: Hashable) -> None:
    if (labels == labels[0]).all():
        raise InputError(
            t"{Parameter('y')} is {labels.item(0)!r} in every row that has a weight. A model "
            t"needs more than one class or value.",
            code="constant_target",
            column=name,
        )


def _check_numeric_target(labels: Array, name: Hashable) -> Array:
    values = pd.to_numeric(labels, errors="coerce").astype(float)
    if len(invalid := labels[~np.isfinite(values)]):
        raise InputError(
            t"{Parameter('y')} must hold finite numbers, not {invalid.item(0)!r}. For "
            t"classes, use RuleEnsembleClassifier.",
            code="text_target",
            column=name,
        )
    return values
