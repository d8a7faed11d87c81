"""The bounds of a batch, against 60-digit arithmetic and against the ordinary referee."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

import convexlin as cl
from convexlin._certificate.batch.kernel import kernel_bounds
from convexlin._certificate.batch.referee import bounds
from convexlin._models.model import declaration_of
from convexlin._problem.batch import Batch, Points
from convexlin._solvers.batch.route import propose
from convexlin.losses import Huber, Logistic, Poisson, Quantile, Squared, SquaredHinge

exact = np.vectorize(lambda x: Decimal(float(x)), otypes=[object])
EXACT_LOSS = {
    Squared(): lambda z, y: (z - y) ** 2,
    Logistic(): lambda z, y: (1 + (-y * z).exp()).ln(),
    SquaredHinge(): lambda z, y: max(1 - y * z, 0) ** 2,
    Huber(0.5): lambda z, y: (z - y) ** 2 if 2 * abs(z - y) < 1 else abs(z - y) - Decimal("0.25"),
    Poisson(): lambda z, y: z.exp() - y * z - y + (y * y.ln() if y else 0),
    Quantile(0.25): lambda z, y: max(y - z, 3 * (z - y)) / 4,
}
STYLES = ["plain", "offset", "units", "weights", "twins", "wide"]


@pytest.fixture(autouse=True)
def digits():
    with localcontext(prec=60):
        yield


def table(style, rng):
    n, d = (8, 12) if style == "wide" else (24, 4)
    X, c = rng.normal(size=(n, d)), np.ones(n)
    z = X[:, 0] - X[:, 1] + rng.normal(size=n)
    if style == "offset":
        X += 1e7
    elif style == "units":
        X *= [1e-6, 1e5, 1, 30]
    elif style == "weights":
        c = 10 ** rng.uniform(-6, 3, n)
    elif style == "twins":
        X[:, 3] = X[:, 2] + 1e-14 * z
    return X, z, c


def batch_of(loss, style, seed, intercept, classes=0, positive=False):
    X, z, c = table(style, np.random.default_rng(seed))
    y = np.round(np.exp(z / 2)) if loss == Poisson() else z
    y = np.where(z > np.median(z), 1.0, -1.0) if loss.classifies else y
    y = z.argsort().argsort() % classes if classes else y
    l1, l2 = np.array([[0.3, 0.0], [0.01, 0.0], [0.1, 0.2], [0.0, 0.05]]).T
    if loss == Quantile(0.25):
        l1, l2 = l1[:2], l2[:2]
    return Batch(X, y[None], c, loss, l1, l2, intercept, positive, classes)


def objective(batch, i, w, b):
    w, y = exact(w), batch.targets(i)
    scores = exact(batch.X) @ w.T + exact(b)
    if batch.classes:
        each = [np.exp(z - z[own]).sum().ln() for z, own in zip(scores, y, strict=True)]
    else:
        each = list(map(EXACT_LOSS[batch.loss], scores, exact(y)))
    penalty = Decimal(batch.l1[i]) * np.abs(w).sum() + Decimal(batch.l2[i]) * (w * w).sum()
    return exact(batch.c) @ each + penalty


def check(batch, style):
    """The best point's exact objective is above every lower bound, whatever point earned that."""
    rng, (_, best) = np.random.default_rng(0), propose(batch, None, 1e-12, None)
    least = [objective(batch, i, best.W[i], best.b[i]) for i in range(len(batch))]
    for noise in (0.0, 1e-9, 1e-3, 0.3):
        W, b = (v * (1 + noise * rng.normal(size=v.shape)) for v in best[:2])
        U = None if best.U is None else best.U + noise * rng.normal(size=best.U.shape)
        if style == "offset":  # as a solver's error would, it leaves the mean score alone
            b = best.b - batch.intercept * (W - best.W) @ batch.X.mean(axis=0)
        lower, upper = bounds(batch, best._replace(W=W, b=b, U=U))
        for i in range(len(batch)):
            assert Decimal(lower[i]) <= least[i]
            if upper[i] < 1e100:
                assert Decimal(upper[i]) >= objective(batch, i, W[i], b[i])
        if not noise and style in ("plain", "twins", "wide"):
            assert (upper - lower <= 1e-7 * upper).all()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("loss", EXACT_LOSS, ids=repr)
def test_bounds_enclose_the_exact_objective(loss, style):
    check(batch_of(loss, style, 0, intercept=True), style)
    if style != "offset":
        check(batch_of(loss, style, 1, intercept=False), style)


@pytest.mark.parametrize("style", STYLES)
def test_softmax_and_positive_coefficients(style):
    check(batch_of(Logistic(), style, 2, intercept=style != "twins", classes=3), style)
    check(batch_of(Squared(), style, 3, intercept=True, positive=True), style)


@pytest.mark.parametrize("loss", [*EXACT_LOSS, "softmax"], ids=repr)
def test_the_ordinary_referee_agrees(loss):
    classes = 3 * (loss == "softmax")
    batch = batch_of(Logistic() if classes else loss, "plain", 4, True, classes)
    points = propose(batch, None, 1e-12, None)[1]
    for i, (lower, upper) in enumerate(zip(*bounds(batch, points), strict=True)):
        penalty, data = cl.penalties.ElasticNet(batch.l1[i], batch.l2[i]), (batch.X, batch.Y[0])
        model = cl.Multinomial(*data, penalty) if classes else cl.Model(*data, loss, penalty)
        theirs = model.solve(tol=1e-8).certificate
        assert max(lower, theirs.lower) <= min(upper, theirs.upper)
        assert upper == pytest.approx(theirs.upper, rel=1e-8)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("l2", [0.0, 0.2])
def test_joint_targets(style, l2):
    X, z, c = table(style, rng := np.random.default_rng(8))
    Y = np.array([z, z**2, rng.normal(size=len(z))])
    batch = Batch(X, Y, c, Squared(), np.full(3, 2.0), np.full(3, l2), True, joint=True)

    def value(W, b):
        squares = (exact(W) ** 2).sum(axis=0)
        loss = ((exact(W) @ exact(X).T + exact(b)[:, None] - exact(Y)) ** 2 @ exact(c)).sum()
        return loss + 2 * np.sqrt(squares).sum() + Decimal(l2) * squares.sum()

    best = propose(batch, None, 1e-12, None)[1]
    for noise in (0.3, 1e-4, 0.0):
        W = best.W * (1 + noise * rng.normal(size=best.W.shape))
        b = best.b - (W - best.W) @ X.mean(axis=0)
        lower, upper = bounds(batch, best._replace(W=W, b=b))
        assert Decimal(lower[0]) <= value(best.W, best.b)
        assert Decimal(upper[0]) >= value(W, b)
    assert style in ("offset", "units") or upper[0] - lower[0] < 1e-7 * upper[0]


def solve_exactly(M, v):
    M = np.column_stack([M, v])
    for j in range(len(M)):
        M[j] = M[j] / M[j, j]
        M -= np.outer(np.where(np.arange(len(M)) == j, 0, M[:, j]), M[j])
    return M[:, -1]


@pytest.mark.parametrize("closeness", [1, 1e-3, 1e-5, 1e-8, 1e-14])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_least_squares_without_a_penalty(closeness, offset):
    """Ignoring the second of two near twins leaves a tiny gradient, and a loss far too high."""
    x, z, noise = np.random.default_rng(5).normal(size=(3, 30))
    X, y = np.column_stack([x, x + closeness * z]) + offset * closeness, x + 5 * z + noise
    A = exact(np.column_stack([X, np.ones(30)]))
    with localcontext(prec=120):
        optimum = ((A @ solve_exactly(A.T @ A, A.T @ exact(y)) - exact(y)) ** 2).sum()
    batch = Batch(X, np.array([y, y]), np.ones(30), Squared(), np.zeros(2), np.zeros(2), True)
    centred = X - X.mean(axis=0)
    W = np.array([np.linalg.lstsq(centred * used, y - y.mean())[0] for used in ([1, 1], [1, 0])])
    lower, upper = bounds(batch, Points(W, y.mean() - W @ X.mean(axis=0), W[0], W[0]))
    assert Decimal(lower.max()) <= optimum <= Decimal(upper.min())
    if closeness >= 1e-3 and not offset:
        assert upper[0] - lower[0] < 1e-9 * upper[0]


@pytest.mark.parametrize("fault", ["negative", "intercept", "nan"])
def test_an_infeasible_point_earns_nothing(fault):
    batch = batch_of(Squared(), "plain", 0, intercept=False, positive=True)
    points = propose(batch, None, 1e-9, None)[1]
    points.W[:, 1] = {"negative": -1e-300, "nan": np.nan}.get(fault, points.W[:, 1])
    points.b[:] = 1e-3 * (fault == "intercept")
    lower, upper = bounds(batch, points)
    assert (lower == 0).all()
    assert (upper == np.inf).all()


def test_a_long_batch_is_bounded_in_runs():
    rng = np.random.default_rng(6)
    X, Y, l2 = rng.normal(size=(3000, 3)), rng.normal(size=(100, 3000)), np.geomspace(1, 1e4, 100)
    batch = Batch(X, Y, np.ones(3000), Squared(), 0 * l2, l2, False)
    lower, upper = bounds(batch, propose(batch, None, 1e-9, None)[1])
    for y, lam, least, most in zip(Y, l2, lower, upper, strict=True):
        optimum = y @ y - y @ X @ np.linalg.solve(X.T @ X + lam * np.eye(3), X.T @ y)
        assert most * (1 - 1e-9) < least < optimum < most


@pytest.mark.parametrize("lam", [1.0, 1e-4, 1e-12])
@pytest.mark.parametrize("name", ["gaussian", "polynomial", "precomputed"])
def test_kernel_ridge(name, lam):
    rng = np.random.default_rng(7)
    X, y, c = rng.normal(size=(12, 2)), rng.normal(size=12), rng.uniform(0.1, 3, 12)
    kernel, K = cl.kernels.Polynomial(2, 1.0, 1.0), (exact(X) @ exact(X).T + 1) ** 2
    if name != "polynomial":
        kernel = cl.kernels.Gaussian(gamma=0.5)
        K = np.exp(-((exact(X)[:, None] - exact(X)) ** 2).sum(axis=2) / 2)
    if name == "precomputed":
        X = K.astype(float)
        kernel, K = cl.kernels.Precomputed(), exact(X)
    model = cl.Model(X, y, Squared(), cl.penalties.L2(lam), kernel=kernel, intercept=False)

    def value(beta):
        return exact(c) @ (K @ beta - exact(y)) ** 2 + Decimal(lam) * (beta @ K @ beta)

    best = solve_exactly(K + np.diag(Decimal(lam) / exact(c)), exact(y))
    B = best.astype(float) * (1 + np.outer([0, 1e-9, 1e-3], rng.normal(size=12)))
    gram = declaration_of(model).spec.gram
    lower, upper = kernel_bounds(gram, np.tile(y, (3, 1)), c, np.full(3, lam), B)
    assert Decimal(lower.max()) <= value(best)
    assert all(Decimal(most) >= value(exact(beta)) for most, beta in zip(upper, B, strict=True))
    if lam == 1:
        assert upper[0] - lower[0] < 1e-10 * upper[0]
