"""Print a model's primal and dual as mathematics. No data is needed."""

from __future__ import annotations

import argparse

import cvxpy as cp
import numpy as np

from convexlin.cli.failures import CERTIFIED, in_flags
from convexlin.cli.models import add_model_arguments, choose, default_model
from convexlin.cli.output import Output
from convexlin.duality import typeset
from convexlin.kernels import Gaussian

_ROWS, _FEATURES = 100, 3
# Each kernel's k(x, z), as text and as LaTeX.
_KERNELS = {
    "linear": ("xᵀz", r"x^{\top} z"),
    "gaussian": ("exp(−γ‖x − z‖²)", r"\exp(-\gamma \lVert x - z \rVert^{2})"),
    "polynomial": ("(γxᵀz + c)^p", r"(\gamma x^{\top} z + c)^{p}"),
    "sigmoid": ("tanh(γxᵀz + c)", r"\tanh(\gamma x^{\top} z + c)"),
}
_SYMBOLS = {"gamma": ("γ", r"\gamma"), "coef0": ("c", "c"), "degree": ("p", "p")}
_MATRICES = {
    "K": ("Kᵢⱼ = k(xᵢ, xⱼ)", "K_{ij} = k(x_{i}, x_{j})"),
    "Q": ("Qᵢⱼ = yᵢ yⱼ Kᵢⱼ", "Q_{ij} = y_{i} y_{j} K_{ij}"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--latex", action="store_true", help="print LaTeX (amsmath and amssymb)")
    add_model_arguments(parser)


def run(arguments: argparse.Namespace, output: Output) -> int:
    name = arguments.model or default_model(arguments, two_classes=True)
    choice = choose(name, arguments, default_budget=1.0)
    kernel, latex = choice.kernel(), arguments.latex
    # The formulas do not depend on the data's values, nor on the kernel's. These stand in for them.
    X = np.random.default_rng(0).normal(size=(_ROWS, _FEATURES))
    with in_flags():
        model = choice.declare(X, np.sign(X[:, 0]), Gaussian(sigma=1.0) if kernel else None)
    style, spelling = ("latex", 1) if latex else ("text", 0)
    formulas = {"primal": typeset(model.primal(), style), "dual": typeset(model.dual(), style)}
    if choice.kernel_name:
        values = {} if choice.needs_width else vars(kernel)
        parts = [_MATRICES[name][spelling] for name in ("KQ" if choice.classifies else "K")]
        parts += [f"k(x, z) = {_KERNELS[choice.kernel_name][spelling]}"]
        parts += [
            f"{_SYMBOLS[name][spelling]} = {typeset(cp.Constant(value), style)}"
            for name, value in values.items()
        ]
        formulas["kernel"] = (r",\quad " if latex else ",  ").join(parts)

    title = f"{choice.name}, written out for {_ROWS} rows and {_FEATURES} features"
    if choice.classifies:
        title += "; the labels y are -1 and +1"
    output.say(f"% {title}" if latex else title)
    for name, formula in formulas.items():
        if latex:
            output.say(f"\n% {name.capitalize()}\n\\[\n{formula}\n\\]")
        else:
            output.say(f"\n{name.capitalize()}")
            output.say(output.spelled(formula), indent=2)
    output.record(ok=True, model=choice.name, style=style, **formulas)
    return CERTIFIED
