"""How each CVXPY atom is written. One that is not listed is written as a call by its own name."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from convexlin.duality.typesetting.constraints import conditions
from convexlin.duality.typesetting.names import kind
from convexlin.duality.typesetting.notation import Formula, Level, Notation
from convexlin.duality.typesetting.shapes import indexed, reshaped, stacked

if TYPE_CHECKING:
    from convexlin.duality.typesetting.expressions import Writer

_ONE = Formula("1")


def _x_log(n: Notation, x: Formula, inner: Formula) -> Formula:
    return n.product(x, n.call("log", inner))


def _between(n: Notation, parts: list[Formula], text: str, latex: str) -> Formula:
    return n.fenced(f" {n.pick(text, latex)} ".join(part.code for part in parts))


def _fence(text: str, left: str, right: str) -> Callable[..., Formula]:
    return lambda n, x: n.fenced(x, n.pick(text[0], left), n.pick(text[1], right))


# Formulas of scalars. Those with a product inside would misread on arrays, and keep their names.
_SCALAR: dict[str, Callable[..., Formula]] = {
    "entr": lambda n, x: n.negative(_x_log(n, x, x)),
    "rel_entr": lambda n, x, y: _x_log(n, x, n.quotient(x, y)),
    "kl_div": lambda n, x, y: n.sum([_x_log(n, x, n.quotient(x, y)), n.negative(x), y]),
    "xexp": lambda n, x: n.product(x, n.call("exp", x)),
}
_ANY_SHAPE: dict[str, Any] = {
    "abs": _fence("||", r"\lvert", r"\rvert"),
    "ceil": _fence("⌈⌉", r"\lceil", r"\rceil"),
    "floor": _fence("⌊⌋", r"\lfloor", r"\rfloor"),
    "logistic": lambda n, x: n.call("log", n.sum([_ONE, n.call("exp", x)])),
    "log1p": lambda n, x: n.call("log", n.sum([_ONE, x])),
    "maximum": lambda n, *xs: n.call("max", *sorted(xs, key=lambda x: x.code != "0")),
    "minimum": lambda n, *xs: n.call("min", *sorted(xs, key=lambda x: x.code != "0")),
    "Not": lambda n, x: n.call(Formula(n.pick("¬", r"\lnot")), x),
    "And": lambda n, *xs: _between(n, list(xs), "∧", r"\land"),
    "Or": lambda n, *xs: _between(n, list(xs), "∨", r"\lor"),
    "Xor": lambda n, *xs: _between(n, list(xs), "⊕", r"\oplus"),
}
ENTRYWISE = {*_SCALAR, *_ANY_SHAPE, "Power", "huber", "exp", "log"}

# Calls under a mathematical name: a word, or a letter in both styles with its subscript.
_HEADS: dict[str, str | tuple[str, str, str]] = {
    "lambda_max": ("λ", r"\lambda", "max"),
    "gen_lambda_max": ("λ", r"\lambda", "max"),
    "sigma_max": ("σ", r"\sigma", "max"),
    "Trace": "tr",
    "log_det": "logdet",
    "diag_vec": "Diag",
    "diag_mat": "diag",
    "GeoMean": "geo_mean",
    "Prod": "prod",
    "Sum": "sum",
    "real": "Re",
    "imag": "Im",
    "Hstack": "hstack",
    "Vstack": "vstack",
    "Concatenate": "concatenate",
    "Pnorm": "norm",
    "SuppFuncAtom": "support",
}


def entrywise_atom(write: Writer, atom: Any, parts: list[Formula], at: str) -> Formula:
    n, name = write.notation, kind(atom)
    if name == "Power":
        return _power(write, atom, parts[0], bool(at))
    if name == "huber":
        return n.call(n.lowered(n.word("huber"), write(atom.M).code), *parts)
    if name in _SCALAR and (at or atom.size == 1):
        return _SCALAR[name](n, *parts)
    return _ANY_SHAPE[name](n, *parts) if name in _ANY_SHAPE else n.call(name, *parts)


def whole_atom(write: Writer, atom: Any) -> Formula:
    """An atom that acts on its arguments as a whole."""
    rule = _RULES.get(kind(atom))
    return (rule and rule(write, atom)) or _call(write, atom)


def _call(write: Writer, atom: Any) -> Formula:
    n, name = write.notation, kind(atom)
    head = _HEADS.get(name, re.sub(r"[^A-Za-z0-9]+", "_", name))
    parts = [write(arg).code for arg in atom.args]
    parts += [f"{n.word(key)} = {value}" for key, value in _options(write, atom).items()]
    if isinstance(head, str):
        return n.call(head, *parts)
    return n.call(n.lowered(Formula(n.pick(*head[:2])), n.word(head[2]).code), *parts)


def _options(write: Writer, atom: Any) -> dict[str, object]:
    """The settings that change an atom's value but are not among its arguments."""
    n, name = write.notation, kind(atom)
    options: dict[str, object] = {}
    if name == "Pnorm":
        options["p"] = _exponent(n, atom.p)
    if name == "GeoMean" and (len(set(atom.w)) > 1 or not atom._keep.all()):
        weights = np.zeros(len(atom._keep))
        weights[atom._keep] = atom.w
        options["weights"] = write(cp.Constant(weights))
    if name == "gmatmul":
        options["exponents"] = write(atom.A)
    if name == "reshape":
        options["shape"] = n.pick("×", r" \times ").join(map(str, atom.shape))
        options |= {"order": n.word("C")} if atom.order == "C" else {}
    if getattr(atom, "k", 0):
        options["k"] = n.number(atom.k)
    if getattr(atom, "axes", None) is not None:
        options["axes"] = tuple(map(int, atom.axes))
    if getattr(atom, "axis", None) is not None and atom.args[0].ndim > 1:
        options["axis"] = atom.axis
    return options


def _exponent(n: Notation, value: Any) -> str:
    fraction = Fraction(float(value)).limit_denominator(9)
    if fraction.denominator > 1 and float(fraction) == float(value):
        return str(fraction).replace("-", n.pick("−", "-"))
    return n.number(value).code


def _power(write: Writer, atom: Any, base: Formula, entry: bool) -> Formula:
    n, p = write.notation, atom.p_used
    if p == 1:
        return base
    if p == -1:
        return n.quotient(_ONE, base)
    if p == 0.5:
        return Formula(
            n.pick(f"√{n.at_least(Level.CLOSED, base)}", rf"\sqrt{{{base}}}"), Level.RAISED, " "
        )
    script = write(atom.p).code if p is None else _exponent(n, p)
    # X² would be the matrix product.
    matrix = atom.ndim == 2 and atom.size > 1 and not entry
    return n.raised(base, n.pick("∘", r"\circ ") + script if matrix else script)


def _flattened(expr: Any) -> Any:
    while kind(expr) == "reshape":
        expr = expr.args[0]
    return expr


def _norm(write: Writer, atom: Any) -> Formula | None:
    n, inner = write.notation, _flattened(atom.args[0])
    if atom.size > 1:
        return None
    order = {"norm1": "1", "norm_inf": n.pick("∞", r"\infty")}.get(kind(atom))
    order = order or _exponent(n, atom.p)
    if sum(size > 1 for size in inner.shape) < 2:
        return n.norm(write(inner), order)
    # On a matrix, ‖X‖₁ and ‖X‖₂ would be the operator norms.
    return n.norm(write(inner), "F") if order == "2" else n.norm(n.call("vec", write(inner)), order)


def _squares(write: Writer, atom: Any) -> Formula | None:
    n, inner = write.notation, _flattened(atom.args[0])
    if atom.size > 1:
        return None
    formula = write(inner)
    if inner.ndim or inner.is_complex():
        formula = n.norm(formula, "F" if sum(size > 1 for size in inner.shape) > 1 else "")
    top, bottom = n.raised(formula, "2"), write(atom.args[1])
    return top if bottom.code == "1" else n.quotient(top, bottom)


def _quadratic(write: Writer, atom: Any) -> Formula | None:
    n, (x, matrix) = write.notation, atom.args
    if x.is_complex():
        return None
    middle = write.factor(matrix, hint="PQ")
    if kind(atom) == "MatrixFrac":
        middle = n.raised(middle, n.number(-1).code)
    form = n.product(n.product(write.row(x), middle), write.factor(x))
    return n.call("tr", form) if x.ndim == 2 and x.shape[1] > 1 else form


def _set_of(write: Writer, head: object, constraints: list[Any]) -> Formula:
    n = write.notation
    rules = ", ".join(row.code for row in conditions(write, constraints))
    inner = " : ".join(part for part in (str(head), rules) if part)
    return n.fenced(inner, n.pick("{", r"\{"), n.pick("}", r"\}"))


def _partial(write: Writer, atom: Any) -> Formula:
    n, problem = write.notation, atom.args[0]
    word = n.word("inf" if isinstance(problem.objective, cp.Minimize) else "sup")
    free = {variable.id for variable in atom.dont_opt_vars}
    head = n.lowered(word, ",".join(write(v).code for v in problem.variables() if v.id not in free))
    body = _set_of(write, write(problem.objective.expr), problem.constraints)
    return Formula(f"{head} {body}", Level.OPEN, " ")


def _support(write: Writer, atom: Any) -> Formula:
    x, constraints = atom._parent.x, atom._parent.constraints
    return write.notation.call(
        "support", write(atom.args[0]), _set_of(write, write(x), constraints)
    )


def _trace_of_inverse(write: Writer, atom: Any) -> Formula:
    n = write.notation
    return n.call("tr", n.raised(write(atom.args[0]), n.number(-1).code))


_RULES: dict[str, Callable[[Writer, Any], Formula | None]] = {
    "norm1": _norm,
    "norm_inf": _norm,
    "Pnorm": _norm,
    "normNuc": lambda w, a: w.notation.norm(w(a.args[0]), "*"),
    "quad_over_lin": _squares,
    "QuadForm": _quadratic,
    "MatrixFrac": _quadratic,
    "SymbolicQuadForm": lambda w, a: w(a.original_expression),
    "tr_inv": _trace_of_inverse,
    "transpose": lambda w, a: w.row(a.args[0]) if a.ndim == 2 and a.axes is None else None,
    "kron": lambda w, a: w.notation.entrywise(w(a.args[0]), w(a.args[1]), ("⊗", r"\otimes")),
    "index": indexed,
    "special_index": indexed,
    "reshape": reshaped,
    "Hstack": stacked,
    "Vstack": stacked,
    "perspective": lambda w, a: w.notation.call("perspective", w(a.f), w(a.args[0])),
    "indicator": lambda w, a: w.notation.call("indicator", _set_of(w, "", a.args)),
    "PartialProblem": _partial,
    "SuppFuncAtom": _support,
}
