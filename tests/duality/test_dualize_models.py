"""Every model's own dual agrees with the one derived from its primal."""

import numpy as np
import pytest
from duality.dual_checks import optimal_value

import convexlin as cl
from convexlin import constraints, kernels, losses, penalties

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 3))
TARGETS = X @ [1.0, -2, 0.5] + 1 + RNG.normal(size=12) / 2
LABELS = np.where(TARGETS > 1, 1.0, -1.0)
NOISY = LABELS * np.where(np.arange(12) % 4, 1, -1)
WEIGHTS = np.append(0, RNG.uniform(0.5, 2, size=11))
APART = X + np.outer(LABELS, [2, 0, 0])
RBF = kernels.Gaussian(sigma=1.5)

MODELS = {
    "least squares": lambda **o: cl.least_squares(X, TARGETS, **o),
    "ridge": lambda **o: cl.ridge(X, TARGETS, lam=0.7, **o),
    "lasso": lambda **o: cl.lasso(X, TARGETS, lam=3.0, **o),
    "kernel ridge": lambda **o: cl.kernel_ridge(X, TARGETS, RBF, lam=0.7, **o),
    "logistic": lambda **o: cl.logistic_regression(X, NOISY, C=2.0, **o),
    "unpenalized logistic": lambda **o: cl.logistic_regression(X, NOISY, C=np.inf, **o),
    "hard margin": lambda **o: cl.hard_margin_svm(APART, LABELS, **o),
    "kernel hard margin": lambda **o: cl.hard_margin_svm(X, NOISY, kernel=RBF, **o),
    "soft margin": lambda **o: cl.soft_margin_svm(X, NOISY, C=2.0, **o),
    "loss plus ridge": lambda **o: cl.soft_margin_svm(X, NOISY, lam=0.3, **o),
    "kernel SVM": lambda **o: cl.kernel_svm(X, NOISY, RBF, C=2.0, **o),
}
LOSSES = {
    "squared": (losses.Squared(), TARGETS),
    "huber": (losses.Huber(0.4), TARGETS),
    "quantile": (losses.Quantile(0.3), TARGETS),
    "epsilon": (losses.EpsilonInsensitive(0.2), TARGETS),
    "poisson": (losses.Poisson(), np.round(abs(TARGETS))),
    "logistic": (losses.Logistic(), NOISY),
    "hinge": (losses.Hinge(), NOISY),
    "squared hinge": (losses.SquaredHinge(), NOISY),
}
PENALTIES = {"l2": penalties.L2(0.4), "l1": penalties.L1(0.4), "net": penalties.ElasticNet(0.4, 1)}


def assert_duals_agree(model):
    derived, value = cl.dualize(model.primal()), optimal_value(model.dual())
    assert derived.solve() == pytest.approx(value, rel=1e-6)
    assert derived.fallbacks == ()
    return derived


@pytest.mark.parametrize(
    "options", [{}, {"intercept": False}, {"sample_weight": WEIGHTS}], ids=lambda o: "".join(o)
)
@pytest.mark.parametrize("name", MODELS)
def test_named_model(name, options):
    derived = assert_duals_agree(MODELS[name](**options))
    assert [variable.name() for variable in derived.problem.variables()] == ["alpha"]


@pytest.mark.parametrize("name", ["lasso", "kernel ridge", "logistic", "hard margin", "kernel SVM"])
def test_named_model_point_by_point(name):
    model = MODELS[name]()
    assert cl.check_dual(model, model).verdict == "consistent"


@pytest.mark.parametrize(
    "options", [{}, {"intercept": False}, {"sample_weight": WEIGHTS}, {"kernel": RBF}], ids="".join
)
def test_budget(options):
    model = cl.budget_svm(APART, LABELS, 1.5, **options)
    derived = assert_duals_agree(model)
    assert [variable.ndim for variable in derived.problem.variables()] == [1, 0]  # α and the price
    assert cl.check_dual(model, model).verdict == "consistent"


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("name", LOSSES)
def test_every_loss_and_penalty_under_constraints(name, penalty):
    loss, y = LOSSES[name]
    sides = [constraints.Bounds(-0.5, 0.8), constraints.SumTo(0.2)]
    assert_duals_agree(
        cl.Model(X, y, loss=loss, penalty=PENALTIES[penalty], C=1.5, constraints=sides)
    )


@pytest.mark.parametrize("name", ["huber", "quantile", "epsilon", "squared hinge"])
def test_other_losses_point_by_point(name):
    loss, y = LOSSES[name]
    model = cl.Model(X, y, loss=loss, penalty=PENALTIES["l2"], C=1.5)
    assert cl.check_dual(model, model).verdict == "consistent"


def test_poisson_dual_on_counts():
    def model(X, y, C):
        return cl.Model(X, y, loss=losses.Poisson(), penalty=PENALTIES["l2"], C=C)

    assert cl.check_dual(model, model, data=[(X, LOSSES["poisson"][1])], C=[0.3, 1.5]).ok


def test_models_serve_as_builders():
    assert cl.check_dual(cl.soft_margin_svm, cl.soft_margin_svm, C=3.5).ok
    slip = cl.check_dual(cl.soft_margin_svm, lambda X, y, C: cl.soft_margin_svm(X, y, lam=1 / C))
    assert slip.verdict == "refuted"
