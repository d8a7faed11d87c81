"""Which functions the interior point method takes, and the block of each."""

from __future__ import annotations

from collections.abc import Callable

from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.functions.entropy import NegativeEntropy
from convexlin._problem.functions.epigraph import Epigraph
from convexlin._problem.functions.exponential import Exponential
from convexlin._problem.functions.logarithm import NegativeLog
from convexlin._problem.functions.norm import Norm
from convexlin._problem.functions.piecewise import SQUARE, Piecewise
from convexlin._problem.functions.power import Power
from convexlin._problem.functions.quadratic_form import QuadraticForm
from convexlin._problem.functions.quadratic_over_linear import QuadraticOverLinear
from convexlin._problem.functions.softplus import Softplus
from convexlin._solvers.general.interior.block import Block, Rows, Weighted
from convexlin._solvers.general.interior.cones import Norms
from convexlin._solvers.general.interior.entropies import Entropies
from convexlin._solvers.general.interior.epigraphs import Epigraphs
from convexlin._solvers.general.interior.intervals import Intervals
from convexlin._solvers.general.interior.quadratics import Quadratics
from convexlin._solvers.general.interior.ratios import Ratios


def is_quadratic_program(problem: Problem) -> bool:
    return all(isinstance(term.function, Piecewise | QuadraticForm) for term in problem.terms)


def has_blocks(problem: Problem) -> bool:
    """Whether the method takes every term."""
    return all(map(_block_type, _functions(problem)))


def has_asymptotes(problem: Problem) -> bool:
    """Whether a function tends to 0 without reaching it."""
    return any(
        isinstance(f, Softplus | Exponential) or (isinstance(f, Power) and f.p < 0)
        for f in _functions(problem)
    )


def _functions(problem: Problem) -> list[Function]:
    return [f.f if isinstance(f, Epigraph) else f for f, _, _ in problem.terms]


def block_of(term: Term, rows: Rows) -> Block:
    if isinstance(term.function, Epigraph):
        return Epigraphs(term.function, rows, _weighted_block)
    if isinstance(term.function, Piecewise):  # a heavy square's u is more accurate than w ∇f(z)
        return Intervals(term.function, rows, term.weights.value)
    return _weighted_block(term.function, rows, term.weights.value)


def _weighted_block(f: Function, rows: Rows, w: Numbers) -> Weighted:
    block_type = _block_type(f)
    assert block_type
    return block_type(f, rows, w)


def _block_type(f: Function) -> Callable[..., Weighted] | None:
    if isinstance(f, QuadraticForm) or f.kind == SQUARE.kind:
        return Quadratics
    if isinstance(f, Piecewise | Softplus | Exponential | NegativeLog):
        return Intervals
    if isinstance(f, Power) and f.p < 1:
        return Intervals
    if isinstance(f, NegativeEntropy):
        return Entropies
    if isinstance(f, QuadraticOverLinear):
        return Ratios
    return Norms if isinstance(f, Norm) else None
