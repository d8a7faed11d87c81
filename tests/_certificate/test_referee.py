"""The bounds hold at any point, and in each of the ways in which a certificate can be false."""

from dataclasses import dataclass

import cases
import cvxpy as cp
import numpy as np
import pytest
import sweep
from cases import LINE, MODELS, SEPARABLE, attempt, optimum, problem

import convexlin as cl

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(20, 2)), RNG.normal(size=20)
Y = X @ [1, -1] + 0.01 * NOISE


def false_bounds(case, model, best):
    """The sizes of perturbation at which a bound fails, for a point and multipliers together."""
    rng, solution = np.random.default_rng(1), case.model().solve()
    keyword, failures = "dual_coef" if solution.w is None else "w", []
    for size in (0, 1e-9, 1e-4, 0.1, 1, 100):
        w, b, alpha = (
            part + size * rng.normal(size=np.shape(part))
            for part in (cases.coefficients(solution), solution.b, solution.alpha)
        )
        # An infeasible point is judged as the feasible one that it can be rescaled to.
        reached = best * (1 - 1e-9) if model.loss.hard else case.objective(w, float(b))
        for multipliers in (alpha, solution.alpha):
            bounds = model.certify(b=float(b), alpha=multipliers, **{keyword: w})
            if not (bounds.lower <= best * (1 + 1e-9) and bounds.upper >= reached):
                failures.append(size)
    return failures


@pytest.mark.parametrize("name", MODELS)
def test_bounds_bracket_the_optimum_at_perturbed_points(name):
    model, best = problem(name).model(), optimum(name)
    assert false_bounds(problem(name), model, best) == []
    alone = model.certify(alpha=np.random.default_rng(0).normal(size=30))
    assert alone.lower <= best <= alone.upper * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(24))
def test_bounds_hold_exactly_near_planted_optima(seed):
    case, rng = sweep.draw(5000 + seed), np.random.default_rng(seed)
    model = case.model()
    solution = attempt(model)
    keyword = "dual_coef" if solution.w is None else "w"
    for size in (1e-15, 1e-10, 1e-5):
        w, alpha = (
            part * (1 + size * rng.normal(size=len(part)))
            for part in (cases.coefficients(solution), solution.alpha)
        )
        bounds = model.certify(b=solution.b, alpha=alpha, **{keyword: w})
        assert bounds.lower <= case.optimum
        assert model.loss.hard or bounds.upper >= case.objective(w, solution.b)


@dataclass(frozen=True)
class LooseHinge(cl.losses.Hinge):
    def conjugate(self, u, y):
        return 1.001 * u * y


@dataclass(frozen=True)
class LooseSquare(cl.losses.Squared):
    def conjugate(self, u, y):
        return u * y + u * u / 4.1


@pytest.mark.parametrize(
    ("name", "loss", "lam", "C"),
    [("soft_margin_svm", LooseHinge(), 0.5, 2.0), ("ridge", LooseSquare(), 2.0, 1.0)],
)
def test_a_wrong_conjugate_is_caught_by_that_property(name, loss, lam, C, monkeypatch):
    case = problem(name)
    with pytest.raises(cl.InputError, match="`conjugate` is too small"):
        cl.Model(case.X, case.y, loss, cl.penalties.L2(lam), C)
    monkeypatch.setattr("convexlin._problem.admission.admit_loss", lambda *_: None)
    model = cl.Model(case.X, case.y, loss, cl.penalties.L2(lam), C)
    assert false_bounds(case, model, optimum(name))


def test_a_wrong_dual_is_caught_by_the_textbook_and_by_the_referee(monkeypatch):
    def unbounded_above(self, alpha, y, c):
        return cp.sum(alpha), [alpha >= 0, alpha <= 2 * c]

    monkeypatch.setattr(cl.losses.Hinge, "cvxpy_dual", unbounded_above)
    model, best = problem("soft_margin_svm").model(), optimum("soft_margin_svm")
    dual = model.dual()
    assert dual.solve(solver="CLARABEL") > 1.5 * best
    assert model.certify(alpha=dual.var_dict["alpha"].value).lower <= best * (1 + 1e-9)
    assert attempt(model, "clarabel", form="dual").certificate.lower <= best * (1 + 1e-9)


@pytest.mark.parametrize("solver", ["auto", "first_order"])
@pytest.mark.parametrize("closeness", [1e-6, 1e-10, 1e-12, 1e-14])
def test_a_small_residual_is_charged_to_the_bound(closeness, solver):
    design, y = np.column_stack([X[:, 0], X[:, 0] + closeness * X[:, 1]]), 10 * X[:, 1] + NOISE
    _, best = cases.rational_least_squares(design, y)
    model, first = cl.least_squares(design, y), cl.least_squares(design[:, :1], y).solve()
    stationary = model.certify(w=[*first.w, 0], b=first.b, alpha=first.alpha)
    assert stationary.lower <= best
    assert not stationary.certified
    assert attempt(model, solver).certificate.lower <= best


def test_unbalanced_multipliers_earn_nothing():
    # Without the intercept's condition these multipliers would claim 43/18.
    model = cl.soft_margin_svm(LINE, SEPARABLE)
    alpha = cl.soft_margin_svm(LINE, SEPARABLE, intercept=False).solve().alpha
    assert model.certify(w=[1 / 3], b=0, alpha=alpha).lower <= 1 / 2


def test_rank_is_a_stated_assumption():
    assert cl.least_squares(X, Y).solve().certificate.assumptions == ()
    dependent = cl.least_squares(np.column_stack([X, X @ [0.1, 0.7] + 3]), Y).solve()
    assert "rank 2" in " ".join(dependent.certificate.assumptions)
    assert dependent.objective == pytest.approx(float(cases.rational_least_squares(X, Y)[1]))


@pytest.mark.parametrize("rows", [1, 12])
@pytest.mark.parametrize("fill", [1e12, 1e20, 9.97e36])
def test_rows_of_fill_values_do_not_hide_the_rank(fill, rows):
    design, y = X.copy(), Y.copy()
    design[:rows], y[:rows] = fill, 0
    bounds = attempt(cl.least_squares(design, y)).certificate
    assert bounds.lower <= cases.rational_least_squares(design, y)[1]


def test_scores_that_cancel_are_not_taken_at_face_value():
    # Float64 computes every residual of this point as zero, though the first is 1.
    design, y = np.array([[1e16, 1.0, -1e16], [0, 1, 0], [0, 0, 0]]), np.array([0.0, 1, 0])
    assert cl.least_squares(design, y).certify(w=[1, 1, 1], b=0).upper >= 1


def test_an_exact_fit_states_its_floor():
    bounds = cl.least_squares(X, X @ [0.1, 0.7] + 3).solve().certificate
    assert bounds.certified
    assert bounds.upper <= bounds.floor < 1e-20
    assert "exact fit" in " ".join(bounds.assumptions)
    assert not cl.least_squares(X, X @ [0.1, 0.7] + 3).certify(w=[0.1 + 1e-9, 0.7], b=3).certified


def test_the_floor_does_not_excuse_the_penalty():
    wide, sparse = 1e8 * np.random.default_rng(0).normal(size=(5, 20)), np.eye(20)[0]
    y, options = wide[:, 0], {"lam": 1e-8, "intercept": False}
    for model, w in [(cl.lasso, np.linalg.lstsq(wide, y)[0]), (cl.ridge, sparse)]:
        bounds = model(wide, y, **options).certify(w=w)
        assert not bounds.certified
        assert "exact fit" not in " ".join(bounds.assumptions)


def test_one_huge_target_does_not_make_the_other_rows_an_exact_fit():
    design, y = np.column_stack([X, np.eye(20)[0]]), np.append(1e20, Y[1:])
    assert not cl.least_squares(design, y).certify(w=[1000, 1000, 1e20], b=0).certified


def test_a_far_offset_does_not_make_a_flat_line_an_exact_fit():
    steps = np.arange(6.0)
    assert not cl.least_squares(steps[:, None], 1.7e15 + steps).certify(w=[0]).certified


@pytest.mark.parametrize(("start", "step"), [(1e15, 1), (4e15, 1), (1.7e18, 256)])
def test_a_clock_column_is_not_taken_for_a_constant(start, step):
    steps = np.arange(8.0)
    assert attempt(cl.least_squares(start + step * steps[:, None], steps)).certificate.lower == 0


def test_data_whose_loss_would_underflow_are_refused():
    with pytest.raises(cl.InputError, match="Rescale y"):
        cl.least_squares(X, Y * 1e-170).certify(w=[0, 0])
    with pytest.raises(cl.InputError, match="Rescale the weights"):
        cl.least_squares(X, Y * 1e-50, sample_weight=np.full(20, 1e-250)).certify(w=[0, 0])


def test_underflow_certifies_nothing():
    assert not cl.ridge(X * 1e-100, Y * 1e-70, lam=1e-200).certify(w=[0, 0]).certified
    svm = cl.Model(X * 1e-80, Y > 0, cl.losses.Hinge(), cl.penalties.L2(1e-250), C=1e-90)
    assert not svm.certify(w=[0, 0]).certified


@pytest.mark.parametrize(("solver", "form"), cases.ROUTES)
def test_a_hard_margin_point_is_feasible_exactly(solver, form):
    case = problem("hard_margin_svm")
    solution = case.model().solve(solver, form=form, tol=1e-2)
    assert case.objective(solution.w, solution.b) <= solution.certificate.upper


def test_an_infeasible_point_is_not_certified_for_its_small_norm():
    model = cl.hard_margin_svm(LINE, SEPARABLE)
    assert model.certify(w=[1], b=-2).certified
    for w, b in [(0.99, -1.98), (0.5, -1), (1, -1), (0, 0)]:
        bounds = model.certify(w=[w], b=b)
        assert bounds.upper > 1 / 2
        assert not bounds.certified


@pytest.mark.parametrize("slope", [5, 40, 1000, 1e100])
@pytest.mark.parametrize("x", [[-2, -1, 1, 2], [-1, 0, 0, 1]], ids=["complete", "quasi"])
def test_no_point_is_certified_where_no_minimizer_exists(x, slope):
    model = cl.logistic_regression(np.c_[x], SEPARABLE, C=np.inf)
    assert not model.certify(w=[slope], b=0).certified


@pytest.mark.parametrize("C", [1e-3, 1.0, 1e3])
def test_the_rounding_of_a_given_kernel_matrix_is_charged(C):
    rng = np.random.default_rng(0)
    Z = 10 * rng.normal(size=(40, 2))
    K, y = (Z @ Z.T).astype(np.float32), np.sign(Z[:, 0] + 10 * rng.normal(size=40))
    solution = attempt(cl.kernel_svm(K, y, cl.kernels.Precomputed(), C=C))
    scores = K @ solution.dual_coef
    loss = np.maximum(0, 1 - y * (scores + solution.b)).sum()
    assert solution.dual_coef @ scores / 2 + C * loss <= solution.certificate.upper
    assert C > 1e-3 or solution.certificate.certified


def test_a_solver_that_claims_success_is_not_believed(monkeypatch):
    save = cp.Variable.save_value
    monkeypatch.setattr(cp.Variable, "save_value", lambda self, value: save(self, 0 * value))
    solution = attempt(problem("soft_margin_svm").model(), "osqp", max_iter=1000)
    assert not solution.certificate.certified
    assert solution.certificate.upper > 1.5 * optimum("soft_margin_svm")


@pytest.mark.parametrize("name", MODELS)
def test_the_referee_never_calls_cvxpy(name, monkeypatch):
    model = problem(name).model()
    solution = model.solve()
    monkeypatch.setattr(cp, "Problem", None)
    point = {"dual_coef" if solution.w is None else "w": cases.coefficients(solution)}
    assert model.certify(b=solution.b, alpha=solution.alpha, **point).certified


@pytest.mark.parametrize("scale", [1e6, 3e6, 1e8, 1e12])
def test_a_constraint_that_long_dependent_columns_can_evade_does_not_raise_the_lower_bound(scale):
    first, second, noise = np.random.default_rng(1).normal(size=(3, 5000))
    design = np.c_[scale * first, 2 * scale * first, second / scale]
    y, rule = first + 3 * second + 0.1 * noise, cl.constraints.SumTo(1.0)
    # Along (2, -1, 0) no score changes and the sum does, so the constraint costs nothing.
    best = np.linalg.lstsq(np.c_[first, second, np.ones(5000)], y)[1][0]
    with pytest.raises(cl.NotCertifiedError, match="redundant columns") as caught:
        cl.Model(design, y, cl.losses.Squared(), constraints=[rule]).solve()
    assert caught.value.solution.certificate.lower <= best


@pytest.mark.parametrize(
    ("design", "counts", "penalty"),
    [
        ([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 1]], [12, 30, 7, 55], None),
        ([[1, 2]], [1], cl.penalties.L2(0.5)),
        ([[1, 2]], [4], None),
        ([[1, 2], [2, 1]], [3, 3], cl.penalties.L1(1.0)),
    ],
)
def test_a_poisson_model_that_matches_every_count_is_an_exact_fit(design, counts, penalty):
    fit = cl.Model(design, counts, cl.losses.Poisson(), penalty).solve()
    assert fit.certificate.exact_fit or fit.certificate.upper == 0
    np.testing.assert_allclose(fit.predict(design), counts, rtol=2e-12)


def test_means_that_only_come_near_their_counts_are_no_exact_fit():
    model = cl.Model([[0], [1]], [2, 6], cl.losses.Poisson())
    assert not model.certify([np.log(3) + 1e-9], np.log(2)).certified
    assert not cl.Model([[0], [1]], [2, 0], cl.losses.Poisson()).certify([-90], np.log(2)).certified


def test_a_single_row_is_fitted_by_the_intercept():
    fit = cl.Model([[1, 2]], [0], cl.losses.Huber(1.0), cl.penalties.L2(0.5)).solve()
    assert [*fit.w, fit.b] == [0, 0, 0]
