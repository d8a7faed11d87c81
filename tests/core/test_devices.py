"""The first-order route on other array libraries and devices."""

import sys

import array_api_strict as strict
import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from core.cases import LINE, MODELS, OVERLAPPING, SEPARABLE, attempt, changed, optimum, problem

import convexlin as cl

ELSEWHERE = strict.Device("device1")
"""Its arrays refuse to mix with those of the default device, or to turn into NumPy's."""


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return "cuda"


@pytest.fixture
def no_cvxpy(monkeypatch):
    for name in MODELS:
        optimum(name)
    monkeypatch.setattr(cp.Problem, "__init__", None)
    monkeypatch.setattr(cp.Variable, "__init__", None)


def check(solution, name):
    assert solution.solver == "first_order"
    assert solution.objective == pytest.approx(optimum(name), rel=1e-6)
    assert isinstance(solution.alpha, np.ndarray)
    assert solution.w is None or isinstance(solution.w, np.ndarray)
    assert solution.kkt().ok


@pytest.mark.usefixtures("no_cvxpy")
@pytest.mark.parametrize("name", MODELS)
def test_first_order_never_calls_cvxpy(name):
    check(problem(name).model().solve("first_order"), name)


@pytest.mark.usefixtures("no_cvxpy")
@pytest.mark.parametrize("name", MODELS)
def test_data_on_a_device_is_solved_and_predicted_there(name):
    case = problem(name)
    X, y = (strict.asarray(part, device=ELSEWHERE) for part in (case.X, case.y))
    solution = changed(case, X, y).model().solve()
    check(solution, name)
    predictions = solution.predict(X)
    assert predictions.device == ELSEWHERE
    moved = np.asarray(predictions.to_device(strict.Device("CPU_DEVICE")))
    assert moved == pytest.approx(solution.predict(case.X))


@pytest.mark.usefixtures("no_cvxpy")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_pytorch_on_the_cpu(torch, name, store):
    model = changed(problem(name), store(problem(name).X)).model()
    with torch.device("meta"):  # a tensor made without device= would land here, and fail
        check(model.solve("first_order", device=torch.device("cpu")), name)


@pytest.mark.parametrize("solver", ["auto", "clarabel", "first_order"])
def test_tensors_in_give_tensors_out(torch, solver):
    X = torch.tensor(LINE, dtype=torch.float32, requires_grad=True)
    solution = cl.logistic_regression(X, torch.tensor([0, 0, 1, 1])).solve(solver)
    assert torch.equal(solution.predict(X), torch.tensor([0, 0, 1, 1]))
    assert solution.predict_proba(X).numpy() == pytest.approx(solution.predict_proba(LINE))


def test_witnesses_are_found_on_a_device():
    with pytest.raises(cl.NotSeparableError):
        cl.hard_margin_svm(LINE, OVERLAPPING).solve(device=ELSEWHERE)
    with pytest.raises(cl.NoMinimizerError):
        cl.logistic_regression(LINE, SEPARABLE, C=np.inf).solve(device=ELSEWHERE)
    with pytest.raises(cl.NotConvexError):
        cl.kernel_svm(LINE, SEPARABLE, cl.kernels.Sigmoid()).solve(device=ELSEWHERE)


def test_verify_compares_a_device_with_the_host():
    assert problem("ridge").model().verify(device=ELSEWHERE, solvers=["first_order", "osqp"]).ok


@pytest.mark.parametrize("device", ["cuda:99", "tpu", strict.Device("no_float64"), 3])
def test_a_missing_device_is_an_error(device):
    with pytest.raises(cl.InputError, match="device=") as caught:
        cl.ridge(LINE, SEPARABLE).solve(device=device)
    assert caught.value.argument == "device"


def test_cuda_without_a_library_says_how_to_install_one(monkeypatch):
    for library in ("torch", "cupy"):
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(cl.InputError, match=r'pip install "\.\[torch\]".*pip install "torch>='):
        cl.ridge(LINE, SEPARABLE).solve(device="cuda")


def test_sparse_data_needs_a_library_with_sparse_matrices():
    with pytest.raises(cl.InputError, match="no sparse matrices"):
        cl.ridge(sp.csr_array(LINE), SEPARABLE).solve(device=ELSEWHERE)


def traffic(torch, model, iterations):
    """Synchronizations, and transfers of an entry per row, in a solve of so many iterations."""
    from torch.overrides import TorchFunctionMode
    from torch.utils._python_dispatch import TorchDispatchMode

    counts = {"waits": 0, "transfers": 0}

    class Scalars(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            waiting = ("_local_scalar_dense", "nonzero", "_linalg_check_errors", "cholesky_solve")
            counts["waits"] += function.__name__.startswith(waiting)
            return function(*args, **(kwargs or {}))

    class Transfers(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            down = function.__name__ in ("numpy", "tolist", "__array__")
            up = function.__name__ in ("asarray", "as_tensor") and isinstance(args[0], np.ndarray)
            counts["waits"] += down
            counts["transfers"] += (down or up) and np.prod(args[0].shape) >= model.n_samples
            return function(*args, **(kwargs or {}))

    with Scalars(), Transfers():
        options = {"device": torch.device("cpu"), "max_iter": iterations, "tol": 1e-15}
        solution = attempt(model, "first_order", **options)
    assert solution.history[-1].iteration == iterations
    return counts


@pytest.mark.parametrize(
    ("name", "store", "most"),
    [
        ("soft_margin_svm", np.asarray, 8),
        ("soft_margin_svm", sp.csr_array, 10),
        ("logistic_regression", np.asarray, 5),
        ("lasso", np.asarray, 7),
        ("kernel_svm", np.asarray, 7),
    ],
)
def test_an_iteration_waits_for_a_few_scalars_and_moves_no_rows(torch, name, store, most):
    case = problem(name, n=300, d=5) if "kernel" in name else problem(name, n=6000, d=10)
    model, more = (
        changed(case, store(case.X)).model(),
        {"logistic_regression": 2, "lasso": 4}.get(name, 8),
    )
    short, long = traffic(torch, model, 2), traffic(torch, model, 2 + more)
    assert 0 < short["transfers"] == long["transfers"]
    assert 0 < (long["waits"] - short["waits"]) / more <= most


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_cuda(torch, cuda, name, store):
    case = problem(name)
    solution = changed(case, store(case.X)).model().solve(device=cuda)
    check(solution, name)
    assert solution.predict(torch.asarray(case.X, device=cuda)).is_cuda


@pytest.mark.parametrize("name", ["soft_margin_svm", "logistic_regression", "kernel_svm"])
def test_cuda_at_a_size_that_is_reduced(cuda, name):
    model = problem(name, n=3000 if "kernel" in name else 100_000, d=20).model()
    assert model.solve(device=cuda).objective == pytest.approx(model.solve().objective, rel=2e-6)


def test_cuda_is_refused_to_a_solver_of_the_host(cuda):
    with pytest.raises(cl.InputError, match="runs on the CPU"):
        cl.ridge(LINE, SEPARABLE).solve("clarabel", device=cuda)
