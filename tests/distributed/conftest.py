import dask
import numpy as np
import pytest

from convexlin.distributed import intake


@pytest.fixture(params=["held", "streamed"])
def residence(request, monkeypatch):
    """Run a test with X kept in memory, and again as if there were no room for it."""
    if request.param == "streamed":
        monkeypatch.setattr(intake, "HELD_SHARE", 0.0)
    return request.param


@pytest.fixture
def one_thread():
    """On tiny blocks, handing tasks to threads takes longer than running them."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="session")
def sample():
    """X, a numeric target and labels. The rows are sorted, so most blocks hold one class."""

    def make(n, d=6, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, d)) * rng.uniform(0.5, 2, d)
        z = X @ rng.normal(size=d) + rng.normal(size=n)
        order = np.argsort(z)
        return X[order], z[order], np.where(z[order] > 0, "yes", "no")

    return make


@pytest.fixture(scope="session")
def same_optimum():
    """Two certified intervals must overlap, since both hold the one optimum."""

    def check(found, reference):
        first, second = found.certificate, reference.certificate
        assert first.certified
        assert second.certified
        assert max(first.lower, second.lower) <= min(first.upper, second.upper)
        assert found.objective == pytest.approx(reference.objective, rel=2e-6)

    return check
