"""A checked `Spec`, with what is needed to answer in the terms in which it was declared."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import Array, to_host
from convexlin._base.arrays.lazy import is_dask
from convexlin._base.arrays.place import Place
from convexlin._base.arrays.rows import Rows
from convexlin._base.errors import NotConvexError
from convexlin._problem import admission
from convexlin._problem.formulations import Extras
from convexlin._problem.spec import Spec
from convexlin.constraints.system import System
from convexlin.kernels import Kernel
from convexlin.kernels.definite import checked
from convexlin.kernels.gram import Gram
from convexlin.penalties.resolving import is_uniform

if TYPE_CHECKING:
    from convexlin._models.composed.constraints import StatedConstraints
    from convexlin.distributed.intake import Kept


@dataclass(frozen=True, eq=False)
class Declaration:
    """A model's problem. Rows of weight 0 are not solved, but have a place in every answer."""

    rows: Rows
    """All the user's rows."""
    kept: np.ndarray | Kept | None
    """Those that have a weight; None if all have one."""
    unchecked: Spec
    """The problem on the kept rows, before the checks that `spec` makes."""
    kernel: Kernel | None
    assume_psd: bool
    system: System | None
    """The constraints that are objects of `convexlin.constraints`."""
    classes: np.ndarray | None
    names: tuple[Hashable, ...] | None
    lazy: bool = False
    """X is a Dask collection, and so is every array with an entry per row but ``offset``."""
    offset: np.ndarray | None = None
    stated: StatedConstraints | None = None
    """The constraints that were written in CVXPY."""
    listed: tuple[Any, ...] = ()
    """Both kinds of constraint in the user's order, if some were given as functions."""

    @property
    def constraints(self) -> tuple[Any, ...]:
        return self.listed or (self.system.constraints if self.system else ())

    @property
    def composed(self) -> bool:
        """Whether the `Spec` alone is not the problem, or not one that its referee can bound."""
        return (
            self.offset is not None or bool(self.stated) or not is_uniform(self.unchecked.penalty)
        )

    @cached_property
    def kept_offset(self) -> np.ndarray | None:
        return None if self.offset is None else np.asarray(self.compress(self.offset))

    def extras(self) -> Extras:
        """What the CVXPY forms of `spec` need beside it."""
        return Extras(self.kept_offset, self.stated)

    @cached_property
    def spec(self) -> Spec:
        """What is solved, once the costlier checks have passed: convexity and feasibility."""
        spec = self.unchecked
        if self.system:
            self.system.require_feasible()
        if spec.gram is None:
            return spec
        gram = checked(spec.gram, intercept=spec.intercept, assume_psd=self.assume_psd)
        return replace(spec, gram=gram)

    def placed(self, place: Place) -> Spec:
        """`spec` where a solver will work on it."""
        assert not self.composed, "the routes of a Spec would solve another problem"
        try:
            with self.rows.place.current():
                spec = self.spec.to(place)
        except NotConvexError as error:
            error.direction = self.expand(to_host(error.direction))
            raise
        with place.current():
            admission.admit_place(spec.loss, spec.rows)
        return spec

    def readable(self) -> Spec:
        """What is shown: every row, and a linear kernel as a kernel."""
        if self.kernel is None:
            return replace(self.unchecked, rows=self.rows)
        if self.kept is None and self.spec.gram:
            return self.spec
        gram = Gram.of(self.kernel, self.rows.whole.X)
        gram = checked(gram, intercept=self.spec.intercept, assume_psd=self.assume_psd)
        return replace(self.spec, rows=self.rows, gram=gram)

    def expand(self, values: Array) -> Array:
        """One value per kept row, as one per row of the user's."""
        if self.kept is None:
            return values
        if not isinstance(self.kept, np.ndarray):
            return self.kept.expand(values)
        full = np.zeros(self.rows.n)
        full[self.kept] = values
        return full

    def compress(self, values: Array) -> Array:
        if isinstance(self.kept, np.ndarray):
            return values[self.kept]
        return values if self.kept is None else self.kept.compress(values)

    def per_row(self, values: Any, name: str) -> Array:
        """A user's numbers, one per row of theirs, checked. With Dask they stay where they are."""
        if not (self.lazy and is_dask(values)):
            return validate.vector(values, name, self.rows.n)
        from convexlin.distributed.intake import per_row

        return per_row(self.rows, values, name)
