"""What relative residuals cannot see where large terms cancel, as in  Xw + b − y  with y near 10⁹.

The problem is written about the point, with each affine expression as its value plus a step,

    Ax + c  =  (Ax₀ + c) + (AT)u,

where T makes the columns of all the A orthonormal. No offset is then left, and solving for u shows
how far the objective at x₀ is from its optimum.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._cvxpy.build import nonneg_wrap, nonpos_wrap
from convexlin._cvxpy.nodes import free_entries, is_symmetric, rebuilt
from convexlin._cvxpy.ops import EQUALITIES, INEQUALITIES, is_opaque, op
from convexlin._cvxpy.problems import BalancedProblem, status_of_solve
from convexlin._cvxpy.tree import nonlinear_atoms, replaced, zeroth_powers
from convexlin._cvxpy.values import dense, set_value, values_kept
from convexlin.duality.kkt import cones, tree
from convexlin.duality.kkt.scales import Scales, jacobians
from convexlin.duality.kkt.stationarity import stationarity

# Terms this much larger than 1 and than their sum have made the relative residuals lax.
_CANCELLATION = 100
# A relative error of the point that is put down to rounding.
_ROUNDING = 1e-13
# Only columns with this many entries are made orthonormal, and only while the block stays small.
_DENSE_COLUMN, _LARGEST_BLOCK = 4, 5_000_000


def recentred(objective: Any, constraints: Sequence[Any]) -> Recentred | None:
    """The problem about its variables' values. None if nothing large cancels there."""
    parts = {constraint: cones.parts(constraint) for constraint in constraints}
    roots = [objective, *(part for group in parts.values() for part in group)]
    pieces = list({id(piece): piece for root in roots for piece in _affine_pieces(root)}.values())
    variables = list({v.id: v for piece in pieces for v in piece.variables()}.values())
    if not any(map(_cancels, pieces)) or not _is_plain(roots, variables, constraints):
        return None
    found = Recentred(objective, parts, pieces, variables)
    return found if found.problem.variables() and found.problem.is_dcp() else None


class Recentred:
    """``problem`` is over the step u, whose value is 0."""

    def __init__(
        self, objective: Any, parts: dict[Any, list[Any]], pieces: list[Any], variables: list[Any]
    ) -> None:
        self._objective, self._parts, self._variables = objective, parts, variables
        slopes = [_slope(piece, variables) for piece in pieces]
        basis = _orthonormalizer(sp.csc_array(sp.vstack(slopes)))
        self._u = u = cp.Variable(basis.shape[1], value=np.zeros(basis.shape[1]))
        moved = {id(p): _about(p, A @ basis, u) for p, A in zip(pieces, slopes, strict=True)}
        self._moved = {c: [replaced(part, moved) for part in group] for c, group in parts.items()}
        self._rules = {c: _restated(c, group) for c, group in self._moved.items()}
        cost = cp.Minimize(replaced(objective, moved))
        self.problem = BalancedProblem(cost, list(self._rules.values()))

    def gap(self, scales: Scales) -> float:
        """(f(x₀) − optimum)/V beyond rounding, or NaN if the optimum is not found.

        It is negative if x₀ gains by breaking a constraint.
        """
        with values_kept([self._u]):
            set_value(self._u, None)
            if status_of_solve(self.problem, solver=cp.CLARABEL) != cp.OPTIMAL:
                return np.nan
        optimum = self.problem.value
        gap, noise = (
            tree.number(self._objective) - optimum,
            _noise(self._objective, self._variables),
        )
        for constraint, rule in self._rules.items():
            if op(rule) in EQUALITIES | INEQUALITIES and rule.dual_value is not None:
                (part,) = self._parts[constraint]
                noise += _ROUNDING * np.sum(abs(rule.dual_value) * _terms(part))
        return float(np.sign(gap) * max(abs(gap) - noise, 0.0) / scales.net_objective)

    def stationarity(self, weights: Mapping[Any, cones.Arrays]) -> float:
        """That residual over u. A constraint without ``weights`` restricts the step."""
        objective = self.problem.objective.expr
        weighted = [pair for c in weights for pair in zip(self._moved[c], weights[c], strict=True)]
        hard = [rule for constraint, rule in self._rules.items() if constraint not in weights]
        scales = Scales(objective, [part for group in self._moved.values() for part in group])
        return stationarity(objective, weighted, hard, scales)[0]


def _affine_pieces(node: Any) -> Iterator[Any]:
    if not node.variables() or is_opaque(node):
        return
    if next(nonlinear_atoms([node]), None) is None:
        yield node
    else:
        for arg in node.args:
            yield from _affine_pieces(arg)


def _terms(expr: Any) -> np.ndarray:
    return dense(tree.magnitude(expr, lambda variable: abs(dense(variable.value)), deep=False))


def _cancels(piece: Any) -> bool:
    return bool(np.any(_terms(piece) > _CANCELLATION * np.maximum(abs(dense(piece.value)), 1)))


def _is_plain(roots: list[Any], variables: list[Any], constraints: Sequence[Any]) -> bool:
    """Whether any step is a step of the variables, and the tree can be built again on steps."""
    if any(
        is_symmetric(v) or v.attributes["diag"] or free_entries(v) is not None for v in variables
    ):
        return False
    if any(map(is_opaque, nonlinear_atoms(roots))) or zeroth_powers(roots):
        return False
    return all(op(constraint) in cones.KNOWN for constraint in constraints)


def _slope(piece: Any, variables: list[Any]) -> sp.csr_array:
    found = {variable.id: jacobian.T for variable, jacobian in jacobians(piece)}
    blocks = [found.get(v.id, sp.csr_array((piece.size, v.size))) for v in variables]
    return sp.csr_array(sp.hstack(blocks))


def _orthonormalizer(slopes: sp.csc_array) -> sp.csr_array:
    """T, which mixes the dense columns and leaves the others, such as those of slacks, alone."""
    is_dense = np.diff(slopes.indptr) >= _DENSE_COLUMN
    identity = sp.eye_array(slopes.shape[1], format="csc")
    if not 0 < is_dense.sum() * slopes.shape[0] <= _LARGEST_BLOCK:
        return sp.csr_array(identity)
    block = slopes[:, np.flatnonzero(is_dense)].toarray()
    lengths = np.linalg.norm(block, axis=0) + np.finfo(float).tiny
    _, values, vectors = np.linalg.svd(block / lengths, full_matrices=False)
    kept = values > _ROUNDING * values[0]
    mixing = sp.csc_array(vectors[kept].T / values[kept] / lengths[:, None])
    mixed = identity[:, np.flatnonzero(is_dense)] @ mixing
    return sp.csr_array(sp.hstack([mixed, identity[:, np.flatnonzero(~is_dense)]]))


def _about(piece: Any, slope: sp.csr_array, u: Any) -> Any:
    moved = dense(piece.value) + cp.reshape(slope @ u, piece.shape, order="F")
    # The rules of DCP may have relied on the sign that attributes gave it.
    if piece.is_nonneg():
        return nonneg_wrap(moved)
    return nonpos_wrap(moved) if piece.is_nonpos() else moved


def _restated(constraint: Any, parts: list[Any]) -> Any:
    if op(constraint) in EQUALITIES:
        return cp.Zero(parts[0])
    return cp.NonNeg(parts[0]) if op(constraint) in INEQUALITIES else rebuilt(constraint, parts)


def _noise(objective: Any, variables: list[Any]) -> float:
    """How much the objective moves when the point's last digits do."""
    here, rng, changes = tree.number(objective), np.random.default_rng(0), []
    points = [dense(variable.value) for variable in variables]
    with values_kept(variables):
        for _ in range(4):
            for variable, point in zip(variables, points, strict=True):
                set_value(variable, point * (1 + _ROUNDING * rng.choice([-1, 1], point.shape)))
            changes.append(abs(tree.number(objective) - here))
    return max(changes)
