import numpy as np
import pytest
import scipy.sparse as sp

import convexlin as cl
from convexlin import constraints, kernels, losses, penalties
from convexlin._models import formulas
from convexlin._models.budgeted.model import budget_svm
from convexlin._models.model import formulas_of


def models(n, d):
    rng = np.random.default_rng(n + d)
    X, y, t = rng.normal(size=(n, d)), np.arange(n) % 2, rng.normal(size=n)
    weights, sides = rng.uniform(1, 2, n), [constraints.NonNegative([0, 1]), constraints.SumTo(1)]
    return [
        cl.least_squares(X, t, intercept=False),
        cl.ridge(X, t, 2, sample_weight=weights),
        cl.lasso(X, t, constraints=sides),
        cl.kernel_ridge(X, t, kernels.Gaussian(1.5)),
        cl.logistic_regression(X, y, np.inf),
        cl.hard_margin_svm(X, y, kernels.Linear()),
        cl.soft_margin_svm(X, y, 3, sample_weight=weights),
        cl.kernel_svm(X, y, kernels.Polynomial(3), lam=2),
        cl.kernel_svm(X, y, lambda A, B: -((A[:, None] - B) ** 2).sum(axis=2)),
        budget_svm(X, y, 2),
        cl.Model(X, t, losses.Huber(1.5), penalties.ElasticNet(1, 2)),
        cl.Model(X, t, losses.Quantile(0.3), C=2),
    ]


@pytest.mark.parametrize(("n", "d"), [(9, 3), (4, 4), (6, 30)])
def test_the_stand_in_gives_the_formulas_of_the_model_itself(n, d):
    for model in models(n, d):
        found = formulas_of(model)
        for name, problem in [("Primal", model.primal()), ("Dual", model.dual())]:
            expected = [
                row.removesuffix(r" \\") for row in cl.typeset(problem, "latex").split("\n")[1:-1]
            ]
            rows = [str(line) for line in found[name]]
            assert rows[: len(expected)] == expected


def test_sizes_beyond_any_cvxpy_problem():
    n = 200_000
    X, y = np.arange(n)[:, None], np.arange(n) % 2

    def kernel(A, B):
        raise AssertionError("no kernel value is needed")

    shown = cl.kernel_svm(X, y, kernel)._repr_latex_()
    assert rf"Q \in \mathbb{{R}}^{{{n} \times {n}}}" in shown
    assert "if the kernel is positive semidefinite" in shown
    shown = cl.soft_margin_svm(sp.eye_array(n, 3 * n, format="csr"), y)._repr_latex_()
    assert rf"X \in \mathbb{{R}}^{{{n} \times {3 * n}}}" in shown


def test_models_without_a_solution_are_shown_too():
    indefinite = cl.kernel_svm([[1], [2]], [0, 1], kernels.Sigmoid(1, 0))
    assert "if the kernel is positive semidefinite" in indefinite._repr_latex_()
    sides = [constraints.NonNegative(), constraints.SumTo(-1)]
    assert r"w \ge 0" in cl.ridge(np.eye(2), [0, 1], constraints=sides)._repr_latex_()


def test_rows_without_weight_are_left_out_and_said_to_be():
    shown = cl.ridge(np.eye(5), range(5), sample_weight=[1, 0, 1, 1, 1])._repr_latex_()
    assert r"\mathbb{R}^{4 \times 5}" in shown
    assert "rows of weight 0 are left out" in shown


def test_the_stand_in_gives_the_formulas_of_the_kernel_family():
    X, kernel = np.random.default_rng(0).normal(size=(7, 2)), kernels.Gaussian(gamma=0.5)
    for model in (
        cl.kernel_pca(X, kernel, 3),
        cl.kernel_kmeans(X, kernel, 4),
        cl.kernel_density(X),
    ):
        shown = formulas.kernel_latex(model._declared, 7, model.kernel)
        for problem in (model.primal(), model.dual()):
            for row in cl.typeset(problem, "latex").splitlines()[1:-1]:
                assert row.removesuffix(r" \\") in shown
