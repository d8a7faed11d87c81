"""What the estimators that choose their own penalty share: the folds, and a path on each."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sklearn
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.parallel import Parallel, delayed

from convexlin._base.arrays import validate
from convexlin._base.errors import InputError, NotCertifiedError
from convexlin.estimators.base import ConvexEstimator
from convexlin.estimators.fitting import batch
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.recipe import Recipe

Result = TypeVar("Result")

_FOLDS = 5
_ENDS = {"": "neither", "[": "left", "]": "right", "[]": "both"}


class Fold(NamedTuple):
    """``scoring`` holds the arguments that the scorer takes with the rows ``test``."""

    train: np.ndarray
    test: np.ndarray
    scoring: dict[str, Any]


class CrossValidated(ConvexEstimator):
    """Every fit on a fold is certified too. ``certificate_`` is that of the final fit."""

    def get_metadata_routing(self) -> MetadataRouter:
        """Where scikit-learn's metadata routing is enabled, ``fit`` passes on such as groups."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        splits = MethodMapping().add(caller="fit", callee="split")
        router.add(splitter=self.cv, method_mapping=splits)
        if (scorer := self._scorer()) is not None:
            scores = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=scorer, method_mapping=scores.add(caller="score", callee="score"))
        return router

    def _scorer(self) -> Any:
        """None for the estimator's own measure."""
        return None

    def _routed(
        self, method: str, sample_weight: Any, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The further arguments of the splitter and of the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not sklearn.get_config()["enable_metadata_routing"]:
            if params:
                raise InputError(
                    f"{method} got {sorted(params)}, but passing them on is only supported if "
                    "enable_metadata_routing=True. Set that with sklearn.set_config.",
                    argument=min(params),
                )
            return {}, weights
        routed = process_routing(self, method, **weights, **params)
        splitting = routed.splitter.split if method == "fit" else {}
        return splitting, weights if self._scorer() is None else routed.scorer.score

    def _folds(self, X: Any, y: Any, weights: Any, params: dict[str, Any]) -> list[Fold]:
        """``weights`` are None if the user gave none."""
        splitting, scoring = self._routed("fit", weights, params)

        def of_rows(value: Any, rows: np.ndarray) -> Any:
            return np.asarray(value)[rows] if np.shape(value)[:1] == X.shape[:1] else value

        cv = self.cv
        if cv is None and is_classifier(self):  # where scikit-learn's default refuses tiny classes
            cv = int(np.clip(np.unique(y, return_counts=True)[1].max(), 2, _FOLDS))
        splitter = check_cv(cv, y, classifier=is_classifier(self))
        folds = [
            Fold(train, test, {name: of_rows(value, test) for name, value in scoring.items()})
            for train, test in splitter.split(X, y, **splitting)
        ]
        if not folds:
            raise validate.refusal("cv", self.cv, "gave no folds. Pass a number or a splitter.")
        if weights is not None and not all(weights[fold.train].any() for fold in folds):
            raise InputError(
                "sample_weight is zero in every training row of a fold. Shuffle the rows, or drop "
                "those without weight.",
                argument="sample_weight",
            )
        return folds

    def _each(self, function: Callable[..., Result], tasks: Iterable[Any]) -> list[Result]:
        if getattr(self, "n_jobs", None) in (None, 1):
            return [function(*task) for task in tasks]
        return Parallel(self.n_jobs, prefer="threads")(delayed(function)(*task) for task in tasks)

    def _path(
        self,
        unit: Recipe,
        scales: np.ndarray,
        data: tuple[Any, np.ndarray, np.ndarray],
        alone: Callable[[Recipe], Part],
        classes: int = 0,
    ) -> list[Part]:
        """The fits of (X, y, weights) under each multiple of the penalty. ``alone`` makes one."""
        (X, y, weights), strengths = data, unit.strengths
        assert strengths
        recipes = [unit.with_strengths(*each) for each in np.outer(scales, strengths).tolist()]
        parts = batch.fits(recipes, X, y[None], weights, self._options(), None, classes)
        if not (classes or any(parts)) and scales.all():
            parts = self._traced(unit, scales, *data) or parts
        each = zip(recipes, parts, strict=True)
        return [part if part and not part.is_open else alone(recipe) for recipe, part in each]

    def _traced(
        self, unit: Recipe, scales: np.ndarray, X: Any, y: np.ndarray, weights: np.ndarray
    ) -> list[Part]:
        """A model's own path, which weighs the loss where a batch weighs the penalty."""
        options = self._options()._replace(progress=False)
        model = unit.model(X, y, weights, self._names)
        try:
            path = model.path(C=unit.C / scales, **options._asdict())
        except NotCertifiedError:
            return []
        return [Part.of(unit, each) for each in path.solutions]

    def _warn_of(self, shortfalls: Sequence[str | None]) -> None:
        if short := [reason for reason in shortfalls if reason]:
            message = (
                f"{type(self).__name__} is not certified in {len(short)} of the "
                f"{len(shortfalls)} fits on its folds. {short[0]}"
            )
            self._warn(message)


def grid(values: Any, name: str, *, high: float = math.inf, closed: str = "") -> np.ndarray:
    """The values of a parameter to be tried, from 0 to ``high`` as in `validate.number`."""
    listed = np.ravel(np.array(values, dtype=object)).tolist()
    if not listed:
        raise validate.refusal(name, values, "is empty: pass at least one value.")
    ends = {"min_val": 0.0, "max_val": high, "include_boundaries": _ENDS[closed]}
    for i, value in enumerate(listed):
        try:
            check_scalar(value, f"{name}[{i}]", numbers.Real, **ends)
        except (TypeError, ValueError) as error:
            raise InputError(str(error), argument=name) from None
    return np.array([validate.number(value, name, high=high, closed=closed) for value in listed])
