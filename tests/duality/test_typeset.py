import re
import shutil
import subprocess

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from cvxpy.transforms.partial_optimize import partial_optimize
from duality.test_dualize_atoms import ATOMS, NOT_DCP, variables

from convexlin import dualize, textbook
from convexlin._base.errors import InputError
from convexlin.duality.typesetting import typeset

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

DATA = [[0], [1], [3], [4]], [-1, -1, 1, 1]
AWKWARD = [
    "50% of $x$ & y_1 #2",
    r"\input{secret}",
    "}{ ^~",
    "<b>|</b>",
    "a\nb\x1b[0m",
    "Größe ≤ λ",
]
x, z = cp.Variable(2, name="x"), cp.Variable(2, name="z")
s, t = cp.Variable(name="s"), cp.Variable(name="t")
S = cp.Variable((2, 2), name="S")
A = cp.Constant(np.array([[2.0, 1], [1, 3]]), name="A")

CASES = [
    (x @ A + z, "Aᵀx + z"),
    (x @ A @ z, "xᵀAz"),
    (s - (t - s), "s − (t − s)"),
    (s + (t - s), "s + t − s"),
    (x * -2, "−2x"),
    (2 * (3 * s), "2·3s"),
    (1e-5 * s, "10⁻⁵·s"),
    (cp.square(-s), "(−s)²"),
    (cp.square(cp.square(s)), "(s²)²"),
    (cp.square(S), "S^(∘2)"),
    (cp.sum(x) * t, "(Σᵢ xᵢ)t"),
    (cp.sum(x + t), "Σᵢ (xᵢ + t)"),
    (cp.sum(x) + t, "Σᵢ xᵢ + t"),
    (cp.sum(x / cp.sum(z)), "Σᵢ xᵢ/(Σⱼ zⱼ)"),
    (cp.sum(cp.entr(x) + cp.entr(1 - x)), "−Σᵢ (xᵢ log(xᵢ) + (1 − xᵢ) log(1 − xᵢ))"),
    (A @ cp.promote(t, (2,)), "A(t𝟏)"),
    (t + np.ones(2), "t𝟏 + 1"),
    (S + x, "S + 𝟏xᵀ"),
    (cp.sum(S, axis=0), "Sᵀ𝟏"),
    (cp.trace(A @ S), "tr(AS)"),
    (cp.norm(S, "fro"), "‖S‖_F"),
    (cp.norm1(S), "‖vec(S)‖₁"),
    (cp.norm(S, 2), "σ_max(S)"),
    (cp.quad_form(x - z, A), "(x − z)ᵀA(x − z)"),
    (cp.bmat([[S, A], [A, S]]), "[S, A; A, S]"),
    (x[1:2] + S[1:2][:, 0:1][0], "x₁ + S[1, 0]"),
    (cp.outer(x, z), "xzᵀ"),
    ((x + z)[0] + S[0, 1], "(x + z)₀ + S[0, 1]"),
    (cp.Variable(name="mu_margin") + cp.Variable(name="theta0"), "μ_margin + θ₀"),
    (2 * cp.Variable(name="cost") - cp.Variable(name="a + b"), "2·cost − [a + b]"),
    (cp.Minimize(cp.norm1(x)), "minimize  ‖x‖₁"),
    (x >= 0, "x ≥ 0"),
    (cp.norm(x) <= s + t, "‖x‖₂ ≤ s + t"),
    (cp.log(s) >= t, "log(s) ≥ t"),
    (cp.NonNeg(x - 1), "x − 1 ≥ 0"),
    (cp.Zero(x), "x = 0"),
    (S >> 0, "S ⪰ 0"),
    (S << 0, "S ⪯ 0"),
    (S << t * np.eye(2), "tI ⪰ S"),
    (cp.SOC(t, x), "‖x‖₂ ≤ t"),
    (cp.ExpCone(s, cp.Constant(1), t), "(s, 1, t) ∈ K_exp"),
    (cp.PowCone3D(s, t, x[0], 0.3), "(s, t, x₀) ∈ K_pow(0.3)"),
    (cp.PowConeND(x, t, np.array([0.3, 0.7])), "(x, t) ∈ K_pow(a)"),
    (cp.RelEntrConeQuad(x, z, x, 2, 2), "(x, z, x) ∈ RelEntrConeQuad(2, 2)"),
    (cp.FiniteSet(t, [1, 3]), "t ∈ {1, 3}"),
    (cp.transforms.indicator([x >= 0, x <= 1]), "indicator({0 ≤ x ≤ 1})"),
    (partial_optimize(cp.Problem(cp.Minimize(t), [t >= s]), [t]), "inf_t {t : s ≤ t}"),
]


@pytest.mark.parametrize(("obj", "expected"), CASES, ids=[text for _, text in CASES])
def test_notation(obj, expected):
    assert typeset(obj) == expected


def test_slack_form_and_its_dual():
    assert typeset(textbook.soft_margin(*DATA, C=2)).splitlines() == [
        "minimize    ½‖w‖² + C Σᵢ ξᵢ",
        "subject to  y ∘ (Xw + b) ≥ 1 − ξ    (margin)",
        "            ξ ≥ 0                   (slack)",
        "over        w ∈ ℝ¹,  ξ ∈ ℝ⁴,  b ∈ ℝ",
        "given       C = 2,  y ∈ ℝ⁴,  X ∈ ℝ⁴ˣ¹",
    ]
    latex = typeset(textbook.soft_margin_dual(*DATA), "latex")
    assert r"\sum_{i} \alpha_{i} - \frac{1}{2} \lVert X^{\top} (y \circ \alpha) \rVert^{2}" in latex
    assert r"0 \le \alpha \le C" in latex


def test_each_bound_is_shown_once():
    v = cp.Variable(2, name="v", bounds=[-1, 2])
    text = typeset(cp.Problem(cp.Minimize(0), [x <= 3, z <= 1, x >= 0, x <= 4, v == x]))
    shown = [line[12:] for line in text.splitlines()[1:6]]
    assert shown == ["0 ≤ x ≤ 3", "z ≤ 1", "x ≤ 4", "v = x", "−1 ≤ v ≤ 2"]


def test_equal_things_share_a_symbol_and_different_things_never_do():
    M, u = np.array([[1.0, 2], [3, 4]]), cp.Variable(2)
    assert typeset(M @ u + M.T @ x + M.copy() @ z + A @ x) == "Bu + Bᵀx + Bz + Ax"
    assert typeset(sp.csr_array(M) @ x + sp.csr_array(2 * M) @ x) == "Ax + Bx"
    assert typeset(cp.Variable(name="lam") - cp.Variable(name="lambda")) == "λ − λ′"
    assert typeset(cp.Constant(1, name="C") * s + cp.Constant(2, name="C")) == "Cs + C′"
    many = typeset(cp.sum([cp.Variable() for _ in range(50)])).split(" + ")
    assert len(set(many)) == 50


class Reader:
    """Evaluates the text by the rules of school algebra, and refuses what they leave ambiguous."""

    def __init__(self, text, values):
        self.tokens, self.values = [*re.findall(r"[0-9]+|[^ ·]", text), "end"], values

    def take(self, *wanted):
        return self.tokens.pop(0) if self.tokens[0] in wanted else None

    def sum(self):
        total = -self.term() if self.take("−") else self.term()
        while sign := self.take("+", "−"):
            total = total + (self.term() if sign == "+" else -self.term())
        return total

    def term(self):
        result = self.power()
        if self.take("∘"):
            return result * self.power()
        while self.tokens[0] in "(½" or (self.tokens[0].isalnum() and self.tokens[0] != "end"):
            factor = self.power()
            result = result @ factor if result.ndim and factor.ndim else result * factor
        if self.take("/"):
            result = result / self.power()
        return result.reshape(()) if result.size == 1 else result

    def power(self):
        token = self.tokens.pop(0)
        if token == "(":
            base = self.sum()
            assert self.take(")")
        else:
            base = np.array(float(token) if token.isdigit() else self.values[token])
        return base**2 if self.take("²") else base.T if self.take("ᵀ") else base


def random_tree(rng, leaves, ndim, depth):
    if depth == 0:
        return leaves[ndim][rng.integers(len(leaves[ndim]))]

    def grow(ndim=ndim):
        return random_tree(rng, leaves, ndim, rng.integers(depth))

    rules = [
        lambda: grow() + grow(),
        lambda: grow() - grow(),
        lambda: -grow(),
        lambda: grow() / 2,
        lambda: grow() / (cp.square(grow(0)) + 1),
        lambda: grow() / leaves[0][0],
        lambda: cp.multiply(grow(), grow()),
        lambda: cp.multiply(grow(0), grow()),
        lambda: cp.multiply(grow(), grow(0)),
        *[
            [lambda: cp.square(grow()), lambda: grow(1) @ grow(1)],
            [lambda: grow(2) @ grow(), lambda: grow() @ grow(2), lambda: grow() + grow(0)],
            [lambda: grow() @ grow(), lambda: grow().T],
        ][ndim],
    ]
    return rules[rng.integers(len(rules))]()


def test_the_text_means_what_the_tree_means():
    rng = np.random.default_rng(0)
    leaves = [
        [cp.Variable((2,) * ndim, name=n, value=rng.normal(size=(2,) * ndim)) for n in names]
        for ndim, names in enumerate(["st", "xz", "AB"])
    ]
    values = {v.name(): v.value[:, None] if v.ndim == 1 else v.value for r in leaves for v in r}
    values |= {"½": 0.5, "𝟏": np.ones((2, 1))}
    leaves[0] += [cp.Constant(3), cp.Constant(-2)]
    for trial in range(600):
        tree = random_tree(rng, leaves, trial % 3, depth=5)
        reader = Reader(text := typeset(tree), values)
        read = reader.sum()
        assert reader.tokens == ["end"], text
        np.testing.assert_allclose(read.squeeze(), tree.value, rtol=1e-9, atol=1e-9, err_msg=text)


def awkward_problem():
    unknowns = [cp.Variable(name=name) for name in [*AWKWARD, "x_a_b", "x_1'", "alpha_", "_"]]
    bounds = [(v**2 <= 1).set_label(name) for v, name in zip(unknowns, AWKWARD, strict=False)]
    return cp.Problem(cp.Minimize(cp.sum(unknowns)), bounds)


def gallery():
    atoms = [build(*variables()) for build in (ATOMS | NOT_DCP).values()]
    return [*atoms, *(obj for obj, _ in CASES), awkward_problem(), textbook.logistic_dual(*DATA)]


def test_every_atom_is_written_without_arrays_or_ids():
    for obj in gallery():
        text, latex = typeset(obj), typeset(obj, "latex")
        assert not re.search(r"var\d|Promote|array\(|object at", text), text
        assert text.count("(") == text.count(")"), text
        groups = re.sub(r"\\.", "", latex)
        assert groups.count("{") == groups.count("}"), latex


def test_names_and_labels_stay_text():
    assert "\x1b" not in typeset(awkward_problem())
    latex = typeset(awkward_problem(), "latex")
    assert r"\input" not in latex
    assert "<b>" not in latex
    assert not re.search(r"(?<!\\)[%$#]", latex)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("x\u0302", r"{\hat{\text{x}}}"),
        ("ỹ", r"{\tilde{\text{y}}}"),
        ("größe", r"\text{größe}"),
        ("µ", r"\mu"),
        ("ℓ", r"{\ell}"),
        ("λόγος", r"{\lambda}{\acute{\mathrm{o}}}{\gamma}{\mathrm{o}}{\varsigma}"),
        ("xⱼ", r"\text{x}{{}_{j}}"),
        ("a--b", r"[\text{a-}\text{-b}]"),
    ],
)
def test_letters_that_pdflatex_would_refuse_or_change(name, code):
    assert typeset(cp.Variable(name=name), "latex") == code


def test_a_long_objective_is_broken_between_its_terms():
    terms = [cp.norm1(cp.Variable(2, name=f"cost ({k}") - 1) for k in range(9)]
    objective = sum(terms[1:], terms[0])
    rows = typeset(cp.Problem(cp.Minimize(objective)), "latex").split(r"& \text{over}")[0]
    first, *others = [row.split(" && ")[1][:-3] for row in rows.splitlines()[1:]]
    assert len(others) >= 2
    assert all(row.startswith(r"\quad {} + \lVert") for row in others)
    joined = first + "".join(row.removeprefix(r"\quad {}") for row in others)
    assert joined == typeset(objective, "latex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_accepts_everything(tmp_path):
    letters = [cp.Variable(name=name) for name in ("x̂ȳẋ", "Άλφα", "ϑϱϵℓℝ", "xᵃ⁺ᵝⱼ", "√x^2")]
    derived = [dualize(p).derivation for p in (awkward_problem(), textbook.logistic_dual(*DATA))]
    body = "\n".join(rf"\[{typeset(obj, 'latex')}\]" for obj in [*gallery(), *letters, *derived])
    head = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "all.tex").write_text(head + body + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1000:]


def test_bad_arguments():
    with pytest.raises(InputError, match="latex"):
        typeset(x, style="html")
    with pytest.raises(InputError, match="ndarray"):
        typeset(np.ones(2))
