"""A model's primal and dual as LaTeX, at a cost that does not grow with its kernel matrix.

The formulas depend on the data only through its sizes and on whether the weights differ. So they
are typeset from a stand-in of a few rows, and the true number of rows is written in afterwards.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.matrix import as_matrix
from convexlin._base.arrays.rows import Block, Rows
from convexlin._base.errors import ConvexlinError
from convexlin._cvxpy.tree import walk
from convexlin._models.declaration import Declaration
from convexlin._problem import formulations
from convexlin.kernels import Gaussian, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from convexlin.kernels.gram import Gram
from convexlin.losses import Loss

_QUICKLY_TESTED = 300


class FormulaRow(NamedTuple):
    """One row of a problem, in LaTeX: "subject to", a constraint, and its label."""

    word: str
    formula: str
    label: str = ""

    def __str__(self) -> str:
        return f"& {self.word} && {self.formula}" + (rf" \qquad {self.label}" if self.label else "")


_CENTRED = FormulaRow("", r"K_{c} \text{ is } K \text{ with its rows and columns centred}")


def problems(declared: Declaration, loss: Loss, C: float) -> dict[str, list[FormulaRow]]:
    """The lines of the "Primal" and of the "Dual". Rows of weight 0 are left out."""
    tested = _tested(declared)
    stand_in = _stand_in(declared, conditional=bool(tested and tested.conditional))
    small, found = replace(stand_in.readable(), loss=loss), {}
    extras = formulations.Extras(stand_in.offset, declared.stated)
    for name, formulate in [("Primal", formulations.primal), ("Dual", formulations.dual)]:
        found[name] = lines_of(
            formulate(small, extras).problem, small.rows.n, declared.unchecked.rows.n
        )
        code = " ".join(line.formula for line in found[name])
        if declared.kernel:
            signed = name == "Dual" and loss.classifies
            found[name] += _kernel_lines(declared, signed, "K_{c}" in code, tested)
        if r" c \in " in code:
            factor = "" if C == 1 else f" times {C:g}"
            found[name].append(
                FormulaRow("", rf"\text{{(}}c\text{{ holds the sample weights{factor})}}")
            )
        if declared.offset is not None:
            found[name].append(FormulaRow("", r"\text{(}o\text{ holds the offsets)}"))
        if declared.kept is not None:
            found[name].append(FormulaRow("", r"\text{(rows of weight 0 are left out)}"))
    return found


def kernel_latex(declare: Callable[[str, np.ndarray], cp.Problem], n: int, kernel: Kernel) -> str:
    """`latex` for the problems ``declare(form, K)``, which see n rows through K alone."""
    stand_in = 0.5 ** abs(np.subtract.outer(range(3), range(3)))
    found = {}
    for name in ("Primal", "Dual"):
        lines = lines_of(declare(name.lower(), stand_in), len(stand_in), n)
        lines.append(FormulaRow(r"\text{where}", "K_{ij} = " + _kernel_entry(kernel)))
        if any("K_{c}" in line.formula for line in lines):
            lines.append(_CENTRED)
        found[name] = lines
    return latex(found)


def _typeset(formula: cp.Problem | float) -> str:
    from convexlin.duality.typesetting import typeset  # which a solve need not wait for

    return typeset(formula if isinstance(formula, cp.Problem) else cp.Constant(formula), "latex")


def lines_of(problem: cp.Problem, m: int, n: int) -> list[FormulaRow]:
    """The rows of a problem on m rows of data, as if it had n."""
    sizes = rf"(?<=\\mathbb\{{[RS]\}}\^\{{){m}( \\times {m})?\b"
    code = re.sub(sizes, lambda s: rf"{n} \times {n}" if s[1] else str(n), _typeset(problem))
    return [
        FormulaRow(*re.split(r" && | \\qquad ", row.removesuffix(r" \\")[2:]))
        for row in code.splitlines()[1:-1]
    ]


def latex(found: dict[str, list[FormulaRow]]) -> str:
    """The primal above the dual, as one formula between dollar signs, for a notebook."""
    blocks = [
        " \\\\\n".join([rf"& \textbf{{{name}}}", *map(str, lines)]) for name, lines in found.items()
    ]
    return "$\\displaystyle \\begin{aligned}\n" + " \\\\[2ex]\n".join(blocks) + "\n\\end{aligned}$"


def _tested(declared: Declaration) -> Gram | None:
    """The Gram matrix with what is known of its definiteness, if that is quick to learn."""
    gram = declared.unchecked.gram
    if gram is None or gram.kernel.definite:
        return gram
    if gram.n <= _QUICKLY_TESTED or "spec" in vars(declared):
        with contextlib.suppress(ConvexlinError):  # solving will report it
            return declared.spec.gram
    return None


def _stand_in(declared: Declaration, conditional: bool) -> Declaration:
    spec = declared.unchecked
    xp, d = spec.rows.place.xp, spec.rows.d
    negated, largest = spec.rows.reduce(
        lambda block: [-float(xp.min(block.c)), float(xp.max(block.c))], combine=max
    )
    # No other size in the formulas may be mistaken for the number of rows.
    m = 4 if d == 3 else 3
    if spec.polyhedron:
        m = len(spec.polyhedron.lower) + 2
    if declared.composed:
        m = min(set(range(m, m + len(taken := _sizes(declared)) + 1)) - taken)
    y = np.resize([-1.0, 1.0], m) if spec.loss.classifies else np.arange(m) + 2.0
    data: Any = sp.csr_array(([2.0], ([0], [0])), shape=(m, d))
    kernel = None
    if declared.kernel:  # I - 11ᵀ is definite only on vectors that sum to zero
        kernel, data = Precomputed(), 2 * np.eye(m) + (-2.0 if conditional else 1.0)
    X = as_matrix(data)
    rows = Rows(Block(X, y, np.linspace(-negated, largest, m)), undivided=True)
    spec = replace(spec, rows=rows, gram=Gram.of(kernel, X) if kernel else None)
    offset = None if declared.offset is None else np.arange(m) + 3.0
    return Declaration(rows, None, spec, kernel, False, None, declared.classes, None, offset=offset)


def _sizes(declared: Declaration) -> set[int]:
    """Those that the penalty and the stated constraints bring into either problem."""
    penalty, stated = declared.unchecked.penalty, declared.stated
    w, b = cp.Variable(declared.rows.d), cp.Variable()
    parts = [penalty.cvxpy_primal(w), penalty.cvxpy_dual(w)]
    parts += [(0, stated.on(w, b)), stated.least(w, b)] if stated else []
    roots = [root for term, rules in parts for root in (term, *rules) if hasattr(root, "args")]
    return {size for node in walk([w, *roots]) if not node.args for size in node.shape}


def _kernel_lines(
    declared: Declaration, signed: bool, centred: bool, tested: Gram | None
) -> list[FormulaRow]:
    assert declared.kernel
    entry = r"Q_{ij} = y_{i} y_{j} \, " if signed else "K_{ij} = "
    lines = [FormulaRow(r"\text{where}", entry + _kernel_entry(declared.kernel))]
    if centred:
        lines.append(_CENTRED)
    if tested is None and declared.unchecked.gram:
        lines.append(FormulaRow("", r"\text{(if the kernel is positive semidefinite)}"))
    return lines


def _kernel_entry(kernel: Kernel) -> str:
    product = r"x_{i}^{\top} x_{j}"
    if type(kernel) is Linear:
        return product
    if type(kernel) is Gaussian:
        value = r"\exp(-\gamma \lVert x_{i} - x_{j} \rVert^{2})"
        return rf"{value},\quad \gamma = {_typeset(kernel.gamma)}"
    if type(kernel) is Polynomial or type(kernel) is Sigmoid:
        inner = rf"(\gamma \, {product} + r)"
        value = rf"{inner}^{{{kernel.degree}}}" if type(kernel) is Polynomial else rf"\tanh{inner}"
        return (
            rf"{value},\quad \gamma = {_typeset(kernel.gamma)},\quad r = {_typeset(kernel.coef0)}"
        )
    return "k(x_{i}, x_{j})"
