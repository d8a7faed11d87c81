"""``constraints=lambda w, b: [...]``. The function is called once, and what it stated is kept.

For the set S of the (w, b) that meet the constraints, the dual gains  min over S of  -sᵀw - t b.
That is itself the value of a derived dual, in which s and t are parameters. Any other variable in
the constraints is auxiliary: (w, b) is in S if some value of it meets them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.errors import InputError
from convexlin._cvxpy.copies import copied, other_variables, with_new_variables
from convexlin._cvxpy.nodes import rename
from convexlin._cvxpy.terms import Terms
from convexlin._cvxpy.tree import rewritten, walk
from convexlin._cvxpy.values import dense, set_value, values_kept
from convexlin._models.general.wording import named, rewrite
from convexlin._problem.reading.reader import Reading
from convexlin._problem.reading.refusals import Unreadable
from convexlin.constraints import Constraint
from convexlin.duality import dualize, typeset

_EXAMPLE = "lambda w, b: [cp.sum(w) == 1, w >= 0]"
_REMEDIES = {
    "data": "Give it finite values, in the shape that was meant.",
    "convexity": "Rewrite it by those rules.",
}
_LONGEST = 120


@dataclass(frozen=True, eq=False, repr=False)
class StatedConstraint:
    """One CVXPY constraint on the stand-ins ``w`` and ``b``. Without an intercept, b is None."""

    constraint: Any
    w: Any
    b: Any
    text: str

    @property
    def has_b(self) -> bool:
        return any(node is self.b for node in walk([self.constraint]))

    def __call__(self, w: Any, b: Any) -> Any:
        """A new constraint on these expressions, at its parameters' present values.

        So another model can be declared with ``model.constraints``.
        """
        if w.shape != self.w.shape:
            raise _refusal(
                f"The constraint {self.text} was stated for coefficients of shape {self.w.shape}, "
                f"but this model's have shape {w.shape}. Pass the function itself again."
            )
        new = {id(self.w): w}
        if self.b is not None:
            new[id(self.b)] = cp.Constant(np.zeros(self.b.shape)) if b is None else b
        _require_values(self.constraint)
        return copied([self.constraint], new, parameters=False)[0]

    def __repr__(self) -> str:
        return self.text


class StatedConstraints(tuple[StatedConstraint, ...]):
    """All of a model's, as the formulations need them."""

    def on(self, w: Any, b: Any) -> list[Any]:
        return with_new_variables([each(w, b) for each in self], w, b)

    @property
    def has_b(self) -> bool:
        return any(each.has_b for each in self)

    def least(self, s: Any, t: Any) -> Terms:
        """A concave expression and constraints, over which its maximum is min -sᵀw - t b."""
        w, b = cp.Variable(s.size, name="w"), cp.Variable(name="b")
        prices = cp.Parameter(s.size, name="s"), cp.Parameter(name="t")
        cost = -(prices[0] @ w) - prices[1] * b if self.has_b else -(prices[0] @ w)
        dual = dualize(cp.Problem(cp.Minimize(cost), self.on(w, b))).problem
        for number, variable in enumerate(dual.variables(), start=1):
            rename(variable, f"mu_{number}")
        dual = rewritten(dual, {id(prices[0]): s, id(prices[1]): t})
        return dual.objective.args[0], dual.constraints


def state_all(
    given: Sequence[Any], d: int, intercept: bool
) -> tuple[StatedConstraints, tuple[Any, ...]]:
    """What the functions among a model's constraints state, alone and in its place among them."""
    every: list[Any] = []
    for each in given:
        every += [each] if isinstance(each, Constraint) else state(each, (d,), intercept)
    return StatedConstraints(each for each in every if isinstance(each, StatedConstraint)), tuple(
        every
    )


def state(
    function: Callable[..., Any], shape: tuple[int, ...], intercept: bool
) -> list[StatedConstraint]:
    """``shape`` is that of w. A matrix has a column, and an intercept, for each class."""
    w, each_b = cp.Variable(shape, name="W" if shape[1:] else "w"), shape[1:]
    b = cp.Variable(each_b, name="b") if intercept else cp.Constant(np.zeros(each_b), name="b")
    of_b = f"b of shape {each_b}" if each_b else "a scalar b"
    example = "lambda W, b: [W >= 0, b[0] == 0]" if each_b else _EXAMPLE
    try:
        given = list(_flattened(function(w, b)))
    except Exception as error:  # the user's code failed
        if isinstance(function, StatedConstraint):
            raise
        raise _refusal(
            f"The function in constraints failed on {w.name()} of shape {shape} and {of_b} "
            f"({type(error).__name__}: {error}). Write it in CVXPY, as in {example}."
        ) from error
    for each in given:
        if not isinstance(each, cp.Constraint):
            raise _refusal(
                f"The function in constraints returned {each!r:.80}, which is not a CVXPY "
                f"constraint. Return a list of them, as in {example}."
            )
    _require_readable(with_new_variables(given, w, b))
    kept = copied(given, {}, parameters=True)
    stated = [StatedConstraint(each, w, b if intercept else None, _text(each)) for each in kept]
    _require_same(given, stated, w, b)
    return stated


def _flattened(found: Any) -> Iterator[Any]:
    if isinstance(found, list | tuple | Iterator):
        for item in found:
            yield from _flattened(item)
    else:
        yield found


def _text(constraint: Any) -> str:
    text = " ".join(typeset(constraint).split())
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "..."


def _require_values(constraint: Any) -> None:
    for parameter in constraint.parameters():
        if parameter.value is None:
            raise _refusal(f"The parameter {parameter.name()} in constraints has no value. Set it.")


def _require_readable(constraints: list[Any]) -> None:
    try:
        Reading(cp.Problem(cp.Minimize(0), constraints))
    except Unreadable as fault:
        raise unreadable(fault) from None


def unreadable(fault: Unreadable) -> InputError:
    otherwise = "add it to model.primal(), which CVXPY solves without a certificate"
    remedy = _REMEDIES.get(fault.cause, f"{rewrite(fault)}; or {otherwise}.")
    return _refusal(f"convexlin cannot take {named(fault.node)}: {fault.reason}. {remedy}")


@np.errstate(all="ignore")
def _require_same(given: Sequence[Any], stated: Sequence[StatedConstraint], w: Any, b: Any) -> None:
    """CVXPY's copy of an atom can lose a setting, so the copies are compared at a point."""
    variables, rng = other_variables(given), np.random.default_rng(0)
    with values_kept(variables):
        for variable in variables:
            set_value(variable, rng.uniform(0.5, 1.5, variable.shape))
        for original, each in zip(given, stated, strict=True):
            for theirs, ours in zip(original.args, each(w, b).args, strict=True):
                if not np.allclose(dense(theirs.value), dense(ours.value), 1e-12, 0, True):
                    raise unreadable(Unreadable(original, "CVXPY cannot copy it"))


def _refusal(message: str) -> InputError:
    return InputError(message, argument="constraints")
