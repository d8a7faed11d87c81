"""A whole problem: its objective, its constraints with their labels, and what each symbol is."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._base.display import pad, width
from convexlin._base.errors import InputError
from convexlin._cvxpy.nodes import is_symmetric
from convexlin._cvxpy.values import uniform_value
from convexlin.duality.typesetting.atoms import atom_formula
from convexlin.duality.typesetting.constraints import conditions, implied_constraints, relation
from convexlin.duality.typesetting.escaping import plain_text
from convexlin.duality.typesetting.expressions import Writer
from convexlin.duality.typesetting.names import Names
from convexlin.duality.typesetting.notation import Formula, Notation
from convexlin.duality.typesetting.wrapping import wrapped

_KINDS = (cp.Problem, cp.Minimize, cp.Maximize, cp.Constraint, cp.Expression)
_STRUCTURES = {
    "diag": "diagonal",
    "hermitian": "Hermitian",
    "imag": "imaginary",
    "sparsity": "sparse",
    "pos": "positive",
    "neg": "negative",
}


def typeset(obj: Any, style: str = "text") -> str:
    r"""A CVXPY problem, objective, constraint or expression, or a derivation, as mathematics.

    ``style`` is ``"text"`` for aligned Unicode, or ``"latex"`` for the inside of a display
    formula (it needs ``amsmath`` and ``amssymb``). Name an array with
    ``cp.Constant(value, name="X")`` and label a constraint with ``.set_label("margin")``.

    >>> import cvxpy as cp
    >>> alpha, y = cp.Variable(2, name="alpha"), cp.Constant([-1.0, 1.0], name="y")
    >>> objective = cp.Maximize(cp.sum(alpha) - cp.sum_squares(alpha) / 2)
    >>> print(typeset(cp.Problem(objective, [alpha >= 0, alpha <= 3, y @ alpha == 0])))
    maximize    Σᵢ αᵢ − ½‖α‖²
    subject to  0 ≤ α ≤ 3
                yᵀα = 0
    over        α ∈ ℝ²
    given       y ∈ ℝ²
    >>> print(typeset(y @ alpha == 0, style="latex"))
    y^{\top} \alpha = 0
    """
    if callable(own := getattr(obj, "typeset", None)):  # a derivation
        return str(own(style))
    return Typesetter([obj], style)(obj)


class Typesetter:
    """Writes several related objects, with one symbol for the same thing in all of them.

    In sums and equations of the variables ``with_ones``, a scalar that fills a vector is ν𝟏.

    >>> import cvxpy as cp
    >>> first, second = cp.Variable(2), cp.Variable(2)
    >>> write = Typesetter([first, second])
    >>> write(first >= 0), write(second - first)
    ('x ≥ 0', 'z − x')
    """

    def __init__(
        self, objects: list[Any], style: str = "text", with_ones: Iterable[Any] = ()
    ) -> None:
        if style not in ("text", "latex"):
            raise InputError(f'style is {style!r}. Choose "text" or "latex".', argument="style")
        self._notation = Notation(latex=style == "latex")
        self._names = Names(self._notation, map(_checked, objects))
        self._write = Writer(self._notation, self._names, atom_formula, with_ones)

    def __call__(self, obj: Any) -> str:
        if isinstance(_checked(obj), cp.Problem):
            return self._problem(obj)
        if isinstance(obj, cp.Constraint):
            return relation(self._write, obj)
        if isinstance(obj, cp.Expression):
            return self._write(obj).code
        gap = self._notation.pick("  ", r" \quad ")
        return f"{self.text(obj.NAME)}{gap}{self._write(obj.expr)}"

    def text(self, text: str) -> str:
        """Words, escaped for this style."""
        return plain_text(self._notation, text)

    def _problem(self, problem: Any) -> str:
        self._names.shown.clear()
        rows = [(problem.objective.NAME, self._write(problem.objective.expr).code, "")]
        implied = implied_constraints(problem)
        for number, line in enumerate(conditions(self._write, problem.constraints + implied)):
            label = f"({', '.join(line.labels)})" if line.labels else ""
            rows.append(("" if number else "subject to", line.code, label))
        shown = list(self._names.shown.values())
        unknown = {variable.id for variable in problem.variables()}
        over = [(s, leaf) for s, leaf in shown if getattr(leaf, "id", None) in unknown]
        given = [(s, leaf) for s, leaf in shown if not isinstance(leaf, cp.Variable)]
        return self._aligned(rows + self._legend("over", over) + self._legend("given", given))

    def _legend(self, word: str, symbols: list[tuple[Formula, Any]]) -> list[tuple[str, str, str]]:
        entries = [self._declaration(*pair) for pair in symbols]
        comma, per_line = (r",\quad ", 4) if self._notation.latex else (",  ", 6)
        return [
            ("" if start else word, comma.join(entries[start : start + per_line]), "")
            for start in range(0, len(entries), per_line)
        ]

    def _declaration(self, symbol: Formula, leaf: Any) -> str:
        n, attributes = self._notation, leaf.attributes
        if not isinstance(leaf, cp.Variable) and leaf.size == 1 and leaf.value is not None:
            return f"{symbol} = {n.number(uniform_value(leaf.value))}"
        space, sizes = n.pick("ℝ", r"\mathbb{R}"), leaf.shape
        notes = [note for key, note in _STRUCTURES.items() if attributes[key] is not False]
        if isinstance(leaf, cp.Constant) and _takes_differences(leaf.value):
            notes.append("differences")
        if leaf.is_complex():
            space = n.pick("ℂ", r"\mathbb{C}")
        elif attributes["boolean"] is True:
            space = n.pick("{0, 1}", r"\{0, 1\}")
        elif attributes["integer"] is True:
            space = n.pick("ℤ", r"\mathbb{Z}")
        elif attributes["boolean"] or attributes["integer"]:
            notes.append("partly integer")
        elif is_symmetric(leaf):
            space, sizes = n.pick("𝕊", r"\mathbb{S}"), leaf.shape[:-1]
        if sizes:
            space = n.raised(Formula(space), n.shape(sizes)).code
        remark = self.text(f" ({', '.join(notes)})") if notes else ""
        return f"{symbol} " + n.pick("∈", r"\in") + f" {space}{remark}"

    def _aligned(self, rows: list[tuple[str, str, str]]) -> str:
        if self._notation.latex:
            lines = [line for row in rows for line in self._latex_lines(*row)]
            return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
        size = max((width(code) for _, code, label in rows if label), default=0)
        return "\n".join(
            f"{word:<12}{pad(code, size)}    {self.text(label)}".rstrip()
            for word, code, label in rows
        )

    def _latex_lines(self, word: str, code: str, label: str) -> list[str]:
        """A label follows its row. In a column it would lie beyond the objective, off the page."""
        first, *others = wrapped(code) if word in ("minimize", "maximize") else [code]
        tail = rf" \qquad {self.text(label)}" if label else ""
        return [f"& {self.text(word)} && {_unary(first)}{tail}", *(f"&  && {x}" for x in others)]


def _takes_differences(value: Any) -> bool:
    """Whether it is a sparse matrix with one 1 and one −1 in each row."""
    if not sp.issparse(value) or value.ndim != 2 or value.nnz != 2 * value.shape[0]:
        return False
    return all(np.all((value == sign).sum(axis=1) == 1) for sign in (1, -1))


def _unary(code: str) -> str:
    """After an alignment mark, TeX would space a leading minus as a subtraction."""
    return f"{{{code}}}" if code.startswith("-") else code


def _checked(obj: Any) -> Any:
    if not isinstance(obj, _KINDS):
        raise InputError(
            f"Cannot typeset an object of type {type(obj).__name__}. Pass a CVXPY problem, "
            "objective, constraint or expression; for a model, model.primal() or model.dual(); "
            "and for what dualize returns, its problem or its derivation.",
            argument="obj",
        )
    return obj
