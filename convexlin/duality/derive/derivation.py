"""The steps from a primal to its dual, as text or LaTeX."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Any

import cvxpy as cp

from convexlin._cvxpy.build import equality, plain_trace
from convexlin._cvxpy.ops import Op, op
from convexlin.duality.derive.eliminate import Substitution
from convexlin.duality.derive.forms import Form
from convexlin.duality.derive.lagrangian import Conjugate, zero
from convexlin.duality.derive.program import DualProgram
from convexlin.duality.derive.scale import ONE, Part, added, reshaped
from convexlin.duality.derive.slater import strong_duality
from convexlin.duality.typesetting import Typesetter
from convexlin.duality.typesetting.wrapping import wrapped

# Printing should not wait for the search for a Slater point in a large problem.
_LARGEST_SEARCH = 1000
_CONDITIONS_PER_LINE, _LETTERS_PER_LINE = 6, 70


class Derivation:
    """Primal, Lagrangian, conjugates, stationarity and dual. Print it, or show it in a notebook."""

    def __init__(self, program: DualProgram) -> None:
        self._program = program

    def typeset(self, style: str = "text") -> str:
        """The derivation in ``"text"`` or ``"latex"``. TeX breaks pages only between `steps`."""
        steps = self._lines(style)
        if style == "text":
            blocks = ("\n".join([title, *lines]).replace("\n", "\n    ") for title, lines in steps)
            return "\n\n".join(blocks)
        rows = (
            "\\\\\n".join([rf"& \textbf{{{title}}}", *(rf"& \quad {line} " for line in lines)])
            for title, lines in steps
        )
        return "\\begin{aligned}\n" + "\\\\[1.5ex]\n".join(rows) + "\n\\end{aligned}"

    def steps(self, style: str = "text") -> dict[str, str]:
        """Each step by its title, as for a slide of its own. All use the same symbols."""
        if style == "text":
            return {title: "\n".join(lines) for title, lines in self._lines(style)}
        return {title: _stacked(lines) for title, lines in self._lines(style)}

    def _lines(self, style: str) -> list[tuple[str, list[str]]]:
        return [(title, lines) for title, lines in Page(self._program, style).steps() if lines]

    def __repr__(self) -> str:
        return self.typeset()

    def _repr_latex_(self) -> str:
        return f"$${self.typeset('latex')}$$"


class Page:
    """Writes a primal and its dual with one symbol for the same thing in both."""

    def __init__(self, program: DualProgram, style: str) -> None:
        self.program, self.found = program, program.found
        variables = [symbol.variable for symbol in self.found.symbols]
        objects = [program.primal, *variables, program.problem]
        self.write = Typesetter(objects, style, with_ones=variables)
        self.primal = self.write(program.primal)
        self._latex = style == "latex"
        self._gap = r" \quad " if self._latex else "   "
        # A maximization is swept as the minimization of −f, and shown the right way up.
        self._minimize = isinstance(program.primal.objective, cp.Minimize)

    def steps(self) -> Iterator[tuple[str, list[str]]]:
        program = plain = self.program
        if program.closed:
            plain = DualProgram(program.primal, self.found, program.solved)
        solved = [step for step in program.solved.values() if isinstance(step, Substitution)]
        gradients = {step.symbol for step in solved if step.kind == "gradient"}
        shown = [step for step in self.found.conjugates if not gradients & set(step.symbols)]
        yield "Primal", [self.primal]
        loops = self.found.loops.items()
        yield "Stacked", [self._line(f"{len(rows)} rows as", stack) for stack, rows in loops]
        yield "Lagrangian", self._lagrangian()
        yield "Conjugates", [line for step in shown for line in self._conjugate(step)]
        yield "Through cones", [self.write(item) for item in self.found.fallbacks]
        equations = (self._stationarity(plain, x) for x in program.primal.variables())
        yield "Stationarity", [line for code in equations for line in self._formula(code)]
        if program.closed:
            yield "Before simplifying", [self.write(plain.problem)]
        yield (
            "Optimized out",
            [self._line(equality(s.variable, e)) for s, e in program.best.items()],
        )
        yield "Dual", [self.write(program.problem)]
        if sum(x.size for x in program.primal.variables()) <= _LARGEST_SEARCH:
            yield "Strong duality", self._sentence(strong_duality(program.primal).explanation)

    def _line(self, *items: Any) -> str:
        """Words and CVXPY objects side by side."""
        write = self.write
        return self._gap.join(write.text(i) if isinstance(i, str) else write(i) for i in items)

    def _sentence(self, words: str) -> list[str]:
        lines = textwrap.wrap(words, _LETTERS_PER_LINE) if self._latex else [words]
        return [self.write.text(line) for line in lines]

    def _formula(self, code: str) -> list[str]:
        return wrapped(code) if self._latex else [code]

    def _with(self, conditions: list[Any]) -> list[str]:
        codes = [self.write(condition) for condition in conditions]
        head, between = (
            self.write.text("with") + self._gap,
            ("," if self._latex else "") + self._gap,
        )
        starts = range(0, len(codes), _CONDITIONS_PER_LINE)
        return [head + between.join(codes[k : k + _CONDITIONS_PER_LINE]) for k in starts]

    def _lagrangian(self) -> list[str]:
        parts: list[Part] = [(ONE, self.program.primal.objective.expr)]
        sign = ONE if self._minimize else -ONE
        symbols = set()
        for constraint, multipliers in self.found.multipliers.items():
            symbols |= set(multipliers)
            if op(constraint) in (Op.INEQUALITY, Op.EQUALITY):
                low, high = constraint.args
                if not low.variables() and low.is_zero():
                    pairs = [(-sign, high)]
                else:
                    pairs = [(sign, low if high.is_zero() else low - high)]
            else:
                plus = op(constraint) in (Op.ZERO, Op.NONPOS)
                pairs = [(sign if plus else -sign, _without_zeros(arg)) for arg in constraint.args]
            for z, (scale, expr) in zip(multipliers, pairs, strict=False):
                parts.append((scale, _inner(z.variable, expr)))
        domains = [
            piece({})
            for piece in self.found.conditions
            if all(form.symbols and symbols.issuperset(form.symbols) for form in piece.forms)
        ]
        return self._formula(f"L = {self.write(added(parts))}") + self._with(domains)

    def _conjugate(self, step: Conjugate) -> list[str]:
        if not step.passed:
            return []
        term = _pooled(step) if step.pooled else added([_paired(step.weight, step.atom)])
        parts = [_paired(s, arg) for arg, s in step.passed if not arg.is_zero()]
        parts += [part for gain in step.gains for part in gain({})]
        names = ", ".join(self.write(symbol.variable) for symbol in step.symbols)
        left, right = self.write(term), self.write(added(parts))
        if self._latex:
            # After \mathopen, TeX spaces a minus as a sign and not as a subtraction.
            code = rf"{left} = \max_{{{names}}} \; \mathopen{{}}{right}"
        else:
            code = f"{left} = max over {names} of{self._gap}{right}"
        return self._formula(code) + self._with([condition({}) for condition in step.conditions])

    def _stationarity(self, program: DualProgram, x: Any) -> str:
        solved = program.solved.get(x.id)
        step = solved if isinstance(solved, Substitution) else None
        head = self.write(x) + self.write.text(":") + self._gap
        if step and step.kind == "gradient":
            gradient = self.found.gradients[step.symbol]
            scale, rest = (step.value * gradient.factor).factored()
            return head + self._line(equality(gradient.argument, scale.times(rest.expr())))
        equation = program.equation(x.id)
        if step and step.kind == "slack" and step.symbol in program.domains:
            return head + self._line(equation.expr() == 0, "so", program.domains[step.symbol])
        return head + self._line(zero(equation))


def _stacked(lines: list[str]) -> str:
    if len(lines) == 1:
        return lines[0]
    return "\\begin{aligned}\n" + " \\\\\n".join(f"& {line}" for line in lines) + "\n\\end{aligned}"


def _without_zeros(expr: Any) -> Any:
    """CVXPY stores ``X >> 0`` as X − 0."""
    if op(expr) is not Op.ADD:
        return expr
    return added((ONE, arg) for arg in expr.args if not arg.is_zero())


def _pooled(step: Conjugate) -> Any:
    x, (scale, curvature) = step.atom, step.weight.factored()
    if curvature.shape:
        return scale.times(x @ (curvature.expr() @ x))
    return scale.times(curvature.expr() * cp.sum_squares(x))


def _paired(c: Form, expr: Any) -> Part:
    """⟨c, expr⟩."""
    if scale := c.as_scale():
        return scale, cp.sum(expr) if expr.size > 1 else expr
    scale, c = c.factored()
    return scale, _inner(c.expr(), expr)


def _inner(left: Any, right: Any) -> Any:
    if left.ndim == 1 and left.size > 1 and left.shape == right.shape:
        return left @ right
    if left.ndim == 2 and left.size > 1 and left.shape == right.shape:
        return plain_trace((left if left.is_symmetric() else left.T) @ right)
    product = cp.multiply(left, right)
    return cp.sum(product) if product.size != 1 else reshaped(product, ())
