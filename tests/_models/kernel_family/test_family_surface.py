"""What the three problems share: inputs, options, limits and errors."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import convexlin as cl
from convexlin._models.kernel_family import kernel_density, kernel_kmeans, kernel_pca
from convexlin.kernels import Gaussian, Linear, Precomputed, Sigmoid, definite

UNIT = Gaussian(sigma=1.0)
X, NEW = (np.random.default_rng(seed).standard_normal((n, 3)) for seed, n in [(0, 40), (1, 6)])
FAMILY = {
    "transform": lambda X, kernel=UNIT, **options: kernel_pca(X, kernel, 2, **options),
    "predict": lambda X, kernel=UNIT, **options: kernel_kmeans(X, kernel, 3, **options),
    "log_density": lambda X, kernel=UNIT: kernel_density(X, kernel),
}
every_model = pytest.mark.parametrize("use", FAMILY)
any_kernel = pytest.mark.parametrize("use", ["transform", "predict"])


def answer(use, X, new, kernel=UNIT, **options):
    return getattr(FAMILY[use](X, kernel).solve("first_order", **options), use)(new)


@every_model
@pytest.mark.parametrize("convert", [sp.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_containers_give_the_same_answer(use, convert):
    ours = answer(use, convert(X), convert(NEW))
    np.testing.assert_allclose(ours, answer(use, X, NEW), atol=1e-9)


@every_model
def test_arrays_stay_on_their_device(use):
    xp = pytest.importorskip("array_api_strict")
    device, rows = xp.Device("device1"), np.random.default_rng(0).standard_normal((320, 3))
    there = answer(use, *(xp.asarray(A, device=device) for A in (rows, NEW)), memory="1 MB")
    assert there.device == device
    here = np.from_dlpack(xp.asarray(there, device=xp.Device("CPU_DEVICE")))
    np.testing.assert_allclose(here, answer(use, rows, NEW, memory="1 MB"), atol=1e-7)


@any_kernel
def test_a_precomputed_matrix_a_function_and_a_conditional_kernel_agree(use):
    expected = answer(use, X, NEW)
    given = answer(use, UNIT(X), UNIT(NEW, X), Precomputed())
    np.testing.assert_allclose(given, expected, atol=1e-9)
    np.testing.assert_allclose(
        answer(use, X, NEW, lambda A, B: UNIT(A, B) - 5), expected, atol=1e-9
    )
    (assumption,) = FAMILY[use](UNIT(X), Precomputed()).solve().certificate.assumptions
    assert "tested on these rows" in assumption


@any_kernel
def test_wide_sparse_rows_stay_sparse(use):
    wide = sp.hstack([sp.csr_array(X + 2), sp.csr_array((40, 10**6))], format="csr")
    for kernel in (Linear(), UNIT):
        expected = answer(use, X + 2, X + 2, kernel)
        np.testing.assert_allclose(answer(use, wide, wide, kernel), expected, atol=1e-8)


@any_kernel
def test_an_indefinite_kernel_is_refused_with_its_evidence(use):
    with pytest.raises(cl.NotConvexError, match="no feature space") as caught:
        FAMILY[use](X, Sigmoid(2.0, -1.0)).solve()
    v = caught.value.direction
    assert v @ Sigmoid(2.0, -1.0)(X) @ v < -0.1


@pytest.mark.parametrize(
    ("make", "name"), [(kernel_pca, "n_components"), (kernel_kmeans, "n_clusters")]
)
@pytest.mark.parametrize("count", [41, 0, -1, 2.5, True, None])
def test_a_bad_count_is_named(make, name, count):
    with pytest.raises(cl.InputError, match=f"{name}={count}") as caught:
        make(X, UNIT, count)
    assert caught.value.argument == name


@any_kernel
def test_a_wrong_promise_of_definiteness_is_refuted(use, monkeypatch):
    monkeypatch.setattr(definite, "TESTED_ROWS", 1000)
    K = UNIT(np.random.default_rng(0).standard_normal((1200, 2)))
    with pytest.raises(cl.InputError, match="assume_psd=True"):
        FAMILY[use](K, Precomputed()).solve()
    trusted = FAMILY[use](K.astype(np.float32), Precomputed(), assume_psd=True).solve()
    assert "assume_psd=True" in trusted.certificate.assumptions[0]
    K[1, 1] = -50  # a row that the spot check skips
    with pytest.raises(cl.NotConvexError) as caught:
        FAMILY[use](K, Precomputed(), assume_psd=True).solve()
    v = caught.value.direction
    assert v @ K @ v == pytest.approx(caught.value.curvature)


@every_model
def test_bad_rows_and_options_are_named(use):
    with pytest.raises(cl.InputError, match="nan at row 1, column 0"):
        FAMILY[use]([[0.0], [np.nan], [1.0]])
    with pytest.raises(cl.InputError, match="at least one row"):
        FAMILY[use](X[:0])
    with pytest.raises(cl.InputError, match="fitted with 3"):
        answer(use, X, NEW[:, :2])
    for option in [{"solver": "simplex"}, {"form": "both"}, {"tol": 0}, {"strict": 1}]:
        with pytest.raises(cl.InputError, match=next(iter(option))):
            FAMILY[use](X).solve(**option)
    with pytest.raises(cl.InputError, match="solvers is empty"):
        FAMILY[use](X).verify(solvers=[])
    assert len(answer(use, X, NEW[:0])) == 0


@any_kernel
def test_unfit_kernel_values_are_refused(use):
    with pytest.raises(cl.InputError, match="which is square"):
        FAMILY[use](X, Precomputed())
    with pytest.raises(cl.InputError, match="Rescale"):
        FAMILY[use](X * 1e-100, Linear()).solve()


@pytest.mark.parametrize(
    ("use", "limit"), [("transform", 70), ("predict", 70), ("log_density", 1000)]
)
def test_clarabel_is_refused_past_its_size(use, limit):
    model = FAMILY[use](np.random.default_rng(0).standard_normal((limit + 1, 2)))
    with pytest.raises(cl.InputError, match=f'at most {limit:,} rows.*solver="first_order"'):
        model.solve("clarabel")
    report = model.verify()
    assert report.status == "partial"
    assert [r.status for r in report.routes if r.solver == "clarabel"] == ["too large"] * 2


@every_model
@pytest.mark.parametrize("solver", ["first_order", "clarabel"])
def test_identical_rows_are_an_exact_fit(use, solver):
    solution = FAMILY[use](np.ones((5, 2))).solve(solver)
    assert solution.certificate.exact_fit
    assert np.isfinite(getattr(solution, use)([[0.0, 3.0]])).all()


@any_kernel
@pytest.mark.parametrize("solver", ["first_order", "clarabel"])
def test_no_time_at_all_still_gives_valid_bounds(use, solver):
    model, steps = FAMILY[use](X if solver == "first_order" else X[:12]), []
    with pytest.warns(cl.NotCertifiedWarning, match="Raise time_limit"):
        rushed = model.solve(solver, time_limit=0, progress=steps.append)
    assert tuple(steps) == rushed.history
    assert rushed.certificate.lower <= model.solve().objective <= rushed.certificate.upper


@every_model
def test_a_solution_survives_pickling(use):
    solution = FAMILY[use](X).solve()
    restored = pickle.loads(pickle.dumps(solution))
    np.testing.assert_array_equal(getattr(restored, use)(NEW), getattr(solution, use)(NEW))


@pytest.mark.filterwarnings("ignore::convexlin.NotCertifiedWarning")
@every_model
def test_the_gram_matrix_is_not_formed_beyond_the_memory(use):
    model = FAMILY[use](np.random.default_rng(0).standard_normal((3000, 2)))
    model.solve(memory="40 MB", max_iter=1, strict=False)  # importing numba takes 30 MB
    tracemalloc.start()
    with threadpool_limits(1):  # every thread holds blocks of its own
        model.solve(memory="40 MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # K alone is 72 MB
