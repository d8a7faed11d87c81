"""Variables over which the dual is maximized in closed form, once stationarity has been used.

max over μ ≥ ‖s‖ of  −tμ                   =  −t‖s‖
max over |s| ≤ λ of  −‖r − s‖²             =  −‖max(0, |r| − λ)‖²
max over μ ≥ 0 of  −‖r − μ‖²               =  −‖max(0, −r)‖²
max over ν of  −ν − Σᵢ exp(rᵢ − ν − 1)     =  −log Σᵢ exp(rᵢ)
‖s‖² / Σᵢ αᵢ  where  Σᵢ αᵢ = 1             =  ‖s‖²

The fourth is (5.30) in Boyd and Vandenberghe.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.balancing import NO_BOUND
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.tree import replaced
from convexlin._cvxpy.values import dense
from convexlin.duality.derive.conjugates import Ball
from convexlin.duality.derive.entropies import Exponential
from convexlin.duality.derive.forms import Form, Symbol
from convexlin.duality.derive.lagrangian import ClosedForm, Deferred, nonnegative
from convexlin.duality.derive.program import DualProgram
from convexlin.duality.derive.quadratics import FOUR, over_weight
from convexlin.duality.derive.scale import ONE, Scale, reshaped


def closed_forms(program: DualProgram) -> list[ClosedForm]:
    """Those that apply. No two share a gain or a condition, so each is right by itself."""
    dual = _Pieces(program)
    found, taken = [], set[Deferred]()
    bound = {symbol for equation in program.forms.values() for symbol in equation.symbols}
    left = len(dual.uses.keys() | bound | set(dual.linear.symbols))
    for symbol, pieces in dual.uses.items():
        # A dual keeps at least one variable.
        if symbol in bound or left == 1 or taken & set(pieces):
            continue
        rules = (_price_of_a_norm, _distance, _normalizer)
        if form := next(filter(None, (rule(dual, symbol) for rule in rules)), None):
            found.append(form)
            taken |= set(pieces)
            left -= 1
    return found + [form for form in _known_totals(dual) if not taken & set(form.dropped)]


class _Pieces:
    """The gains and conditions after substitution, and the ``uses`` of each symbol among them."""

    def __init__(self, program: DualProgram) -> None:
        found, self.equations = program.found, list(program.forms.values())
        self.values = program.values
        self.linear = Form.total((), found.linear).substitute(self.values)
        self.forms = {
            piece: [form.substitute(self.values) for form in piece.forms]
            for piece in (*found.gains, *found.conditions)
        }
        self.uses: dict[Symbol, list[Deferred]] = defaultdict(list)
        for piece, forms in self.forms.items():
            for symbol in dict.fromkeys(s for form in forms for s in form.symbols):
                self.uses[symbol].append(piece)

    def is_sign(self, piece: Deferred, symbol: Symbol) -> bool:
        """Whether the piece says  symbol ≥ 0."""
        return piece.build is nonnegative and self.forms[piece] == [symbol.form]


def _split(form: Form, symbol: Symbol) -> tuple[Form, Form]:
    """The terms with the symbol, and the others."""
    own = Form(form.shape, tuple(term for term in form.terms if term.base is symbol))
    return own, form - own


def _multiple(form: Form | None, symbol: Symbol) -> Scale | None:
    """k, if the form is k · symbol."""
    if form is None or len(form.terms) != 1:
        return None
    (term,) = form.terms
    plain = all(step.name == "reshape" and math.prod(step.source) == 1 for step in term.maps)
    return term.scale if term.base is symbol and plain else None


def _price_of_a_norm(dual: _Pieces, mu: Symbol) -> ClosedForm | None:
    """If all else is better for a smaller μ, it sinks to the norm that bounds it."""
    ball = next((piece for piece in dual.uses[mu] if isinstance(piece.build, Ball)), None)
    if ball is None:
        return None
    point, radius = dual.forms[ball]
    factor, norm = _multiple(radius, mu), ball.build
    assert isinstance(norm, Ball)
    if not (factor and factor.invertible and factor.expr().value > 0) or mu in point.symbols:
        return None
    if norm.length(point).size != math.prod(mu.shape):
        return None

    def value() -> Any:
        return reshaped((ONE / factor).times(norm.length(point)), mu.shape)

    dropped = [ball, *(piece for piece in dual.uses[mu] if dual.is_sign(piece, mu))]
    others = [piece for piece in dual.uses[mu] if piece not in dropped]
    price, lowest = _split(dual.linear, mu)[0].expr(), {id(mu.variable): value()}
    prices = [dense(p.value) for p in price.parameters() if p.value is not None]
    if any(np.max(abs(p)) >= NO_BOUND for p in prices) or not replaced(price, lowest).is_concave():
        return None
    # With a convex function in the place of μ, the rules of DCP test that a condition is monotone.
    if all(p.build is nonnegative and replaced(p(dual.values), lowest).is_dcp() for p in others):
        return ClosedForm(mu, value, dropped)
    return None


def _distance(dual: _Pieces, s: Symbol) -> ClosedForm | None:
    """A variable in a box or an orthant, and in one square, is a projection."""
    gain, *domain = dual.uses[s]
    if gain.build is not over_weight or len(domain) != 1 or s in dual.linear.symbols:
        return None
    point, weight = dual.forms[gain]
    own, rest = _split(point, s)
    factor, scale = _multiple(own, s), weight.as_scale()
    if not (factor and factor.invertible and scale and rest.symbols):
        return None
    target, (limit,) = rest * (-ONE / factor), domain
    height = -factor * factor / (FOUR * scale)
    if dual.is_sign(limit, s):
        return ClosedForm(
            s,
            lambda: cp.pos(target.expr()),
            [gain, limit],
            lambda: [(height, cp.sum_squares(cp.pos((-target).expr())))],
        )
    if not isinstance(limit.build, Ball) or op(limit.build.norm) not in (Op.ABS, Op.NORM1):
        return None
    inside, radius = dual.forms[limit]
    if inside != s.form or radius.symbols or not (radius.uniform() or radius.shape == s.shape):
        return None
    upright = -target if target.factored()[0].number < 0 else target
    return ClosedForm(
        s,
        lambda: cp.minimum(cp.maximum(target.expr(), -radius.short()), radius.short()),
        [gain, limit],
        lambda: [(height, cp.sum_squares(cp.pos(cp.abs(upright.expr()) - radius.short())))],
    )


def _normalizer(dual: _Pieces, nu: Symbol) -> ClosedForm | None:
    """The multiplier of  Σx = m  beside an entropy is a log partition function."""
    gain, *others = dual.uses[nu]
    if others or nu.shape or not isinstance(gain.build, Exponential):
        return None
    exponential, (own, rest) = gain.build, _split(dual.forms[gain][0], nu)
    factor, price = _multiple(own.uniform(), nu), _multiple(_split(dual.linear, nu)[0], nu)
    scale = exponential.weight.as_scale()
    if not (factor and factor.invertible and price and scale and rest.symbols):
        return None
    mass = price / factor
    if mass.factors or mass.number <= 0:
        return None
    level = math.log(mass.number) + exponential.shift
    constant = [(scale * mass * Scale(level - 1), None)] if level != 1 else []
    return ClosedForm(
        nu,
        lambda: (-scale / factor).times(exponential.log_partition(rest) - level),
        [gain],
        lambda: [(-scale * mass, exponential.log_partition(rest)), *constant],
        priced=False,
    )


def _known_totals(dual: _Pieces) -> Iterator[ClosedForm]:
    """A denominator that an equation fixes."""
    totals = [equation for equation in dual.equations if not equation.shape]
    for piece, forms in dual.forms.items():
        weight = forms[1].uniform() if piece.build is over_weight else None
        if weight is None or not weight.symbols:
            continue
        term = next(term for term in weight.terms if isinstance(term.base, Symbol))
        known = (
            (weight - total * (term.scale / other.scale)).as_scale()
            for total in totals
            for other in total.terms
            if (other.base, other.maps) == (term.base, term.maps) and other.scale.invertible
        )
        if scale := next((k for k in known if k and k.invertible and k.expr().value > 0), None):
            yield _with_weight(piece, forms[0], scale)


def _with_weight(gain: Deferred, point: Form, weight: Scale) -> ClosedForm:
    return ClosedForm(None, None, [gain], lambda: over_weight(point, Form.ones() * weight))
