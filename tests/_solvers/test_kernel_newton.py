"""Kernel models whose Newton systems are large or badly conditioned."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

import convexlin as cl
from convexlin import losses
from convexlin._base.arrays.matrix import Dense
from convexlin._models.model import declaration_of
from convexlin._problem.spec import PrimalDual
from convexlin._solvers.first_order.kernel.admm import KernelAdmm
from convexlin._solvers.first_order.kernel.interior import KernelInteriorPoint, pieces_of
from convexlin._solvers.first_order.kernel.nystrom import Nystrom
from convexlin._solvers.first_order.kernel.systems import KernelSystems
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.reductions import good_enough
from convexlin.kernels import Gaussian, Polynomial
from convexlin.kernels.float32 import Float32Gram
from convexlin.kernels.gram import Gram

L2 = cl.penalties.L2(0.5)
PIECEWISE = [losses.Hinge(), losses.SquaredHinge(), losses.Huber(0.3), losses.Quantile(0.9)]
PIECEWISE += [losses.EpsilonInsensitive(0.2)]


def data(loss, n, d=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    if loss.link == "log":
        return X, rng.poisson(200 * np.exp(0.5 * X[:, 0]))
    y = X[:, 0] * X[:, 1] + rng.normal(size=n)
    return X, np.sign(y) if loss.classifies else y


@pytest.mark.parametrize(
    "loss", [*PIECEWISE, losses.Squared(), losses.Logistic(), losses.Poisson()], ids=repr
)
def test_a_kernel_of_low_rank_certifies_at_a_large_C(loss):
    X, y = data(loss, 1100)
    expansion = PolynomialFeatures(2).fit(X)
    # (1 + xᵀz)² counts each monomial twice, but for the squares and the constant.
    counts = np.where(expansion.powers_.max(axis=1) == 1, 2, 1)
    linear = cl.Model(expansion.transform(X) * np.sqrt(counts), y, loss, L2, C=1e4).solve()
    bounds = cl.Model(X, y, loss, L2, C=1e4, kernel=Polynomial(2)).solve().certificate
    assert bounds.lower <= linear.certificate.upper
    assert linear.certificate.lower <= bounds.upper


def test_large_counts_keep_their_total():
    X, y = data(losses.Poisson(), 1500, 8)
    fit = cl.Model(X, y, losses.Poisson(), L2, kernel=Gaussian(gamma=0.125)).solve()
    assert fit.predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", [*PIECEWISE, losses.HardMargin()], ids=repr)
def test_the_interior_point_finds_the_optimum_and_its_support(loss, intercept):
    X, y = data(loss, 60)
    options = {"C": 30.0, "sample_weight": 1 + np.arange(60) % 3} if not loss.hard else {}
    model = cl.Model(X, y, loss, L2, kernel=Gaussian(gamma=0.5), intercept=intercept, **options)
    spec, limits = declaration_of(model).spec, SolverLimits(1e-9)
    (u,) = good_enough(
        KernelInteriorPoint(spec, pieces_of(spec), KernelSystems(spec.gram, limits)).points(),
        limits,
    ).u
    expected = model.solve("clarabel", tol=1e-9).dual_coef
    assert -spec.rows.whole.c * u == pytest.approx(expected, abs=1e-4 * abs(expected).max())
    assert np.flatnonzero(u).tolist() == np.flatnonzero(expected).tolist()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", [losses.Hinge(), *PIECEWISE[3:], losses.HardMargin()], ids=repr)
def test_splitting_finds_the_optimum_and_its_support(loss, intercept):
    X, y = data(loss, 60)
    options = {"C": 30.0, "sample_weight": 1 + np.arange(60) % 3} if not loss.hard else {}
    model = cl.Model(X, y, loss, L2, kernel=Gaussian(gamma=1.0), intercept=intercept, **options)
    spec, limits = declaration_of(model).spec, SolverLimits(1e-9)
    spec, start = replace(spec, gram=spec.gram.held()), PrimalDual(None, 0.0, [0 * y])
    (u,) = good_enough(KernelAdmm(spec, start, limits).points(), limits).u
    expected = model.solve("clarabel", tol=1e-9).dual_coef
    assert -spec.rows.whole.c * u == pytest.approx(expected, abs=1e-4 * abs(expected).max())
    assert np.flatnonzero(u).tolist() == np.flatnonzero(expected).tolist()


@pytest.mark.parametrize(("lam", "single"), [(0.1, True), (1e-5, False)])
def test_ridge_iterates_in_float32_unless_its_errors_would_outweigh_the_penalty(
    lam, single, monkeypatch
):
    monkeypatch.setattr("convexlin._solvers.first_order.kernel.systems.COMPILED_ROWS", 0)
    made, multiplier = [], Float32Gram.multiplier
    monkeypatch.setattr(Float32Gram, "multiplier", lambda *a: made.append(1) or multiplier(*a))
    X, y = data(losses.Squared(), 1100)
    K = np.exp(-0.5 * ((X[:, None] - X) ** 2).sum(axis=2))
    optimum = lam * y @ np.linalg.solve(K + lam * np.eye(1100), y)
    model = cl.kernel_ridge(X, y, Gaussian(gamma=0.5), lam, intercept=False)
    tol = 1e-9 if single else 1e-4
    assert model.solve(tol=tol).objective == pytest.approx(optimum, rel=tol)
    assert bool(made) == single


def test_the_approximation_finds_the_rank_despite_repeated_and_outlying_rows():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(30, 9))[rng.integers(0, 30, 500)], np.full((1, 9), 40.0)])
    gram = Gram.of(Gaussian(gamma=0.1), Dense(X))
    nystrom = Nystrom(gram)
    nystrom.grow(100, np.ones(501), SolverLimits(1e-6))
    assert (nystrom.rank, nystrom.complete) == (31, True)
    np.testing.assert_allclose(nystrom.factor @ nystrom.factor.T, gram.matrix(), atol=1e-10)


def test_the_preconditioner_inverts_the_matrix_that_it_stands_for():
    rng = np.random.default_rng(0)
    gram = Gram.of(Gaussian(gamma=0.3), Dense(rng.normal(size=(80, 4))))
    nystrom, index = Nystrom(gram), np.arange(5, 80)
    nystrom.grow(20, np.ones(80), SolverLimits(1e-6))
    p, v, exact = rng.uniform(0.01, 1, 75), rng.normal(size=75), rng.random(75) < 0.4
    F, kept = nystrom.factor[index, :12], np.outer(exact, exact) | np.eye(75, dtype=bool)
    M = np.where(kept, gram.matrix(index), F @ F.T) + np.diag(p)
    np.testing.assert_allclose(M @ nystrom.preconditioner(index, p, 12, exact)(v), v, atol=1e-9)


@pytest.mark.parametrize(("small", "rows"), [(0.0, 1300), (0.3, 1200), (1.0, 1050)])
def test_systems_are_solved_however_many_rows_have_a_tiny_diagonal(small, rows):
    rng = np.random.default_rng(0)
    gram = Gram.of(Gaussian(gamma=0.1), Dense(rng.normal(size=(1300, 6)))).held()
    systems, curved = KernelSystems(gram, SolverLimits(1e-6)), np.arange(1300) < rows
    p, right = np.where(rng.random(rows) < small, 1e-7, 1.0), rng.normal(size=rows)
    systems.prepare(curved, np.arange(rows), p)
    for each in (right, right + 0.1 * rng.normal(size=rows)):
        x, b = systems.solve(each, 3.0, lambda found: abs(found.residual).max() / 1e-7)
        np.testing.assert_allclose(gram.X.data[:rows, :rows] @ x + p * x + b, each, atol=1e-6)
        assert x.sum() == pytest.approx(3.0, abs=1e-6)
