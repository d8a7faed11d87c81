"""An unpenalized model with very many binding bounds, against SciPy's bounded least squares."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

import convexlin as cl
from convexlin._certificate import projection
from convexlin._certificate.referee import Referee
from convexlin._models.model import declaration_of
from convexlin._problem.polyhedron import Polyhedron
from convexlin._problem.spec import PrimalDual


@pytest.mark.parametrize("upper", [0.01, np.inf])
@pytest.mark.parametrize("intercept", [False, True])
def test_most_bounds_absorb_their_columns_residual(upper, intercept, monkeypatch):
    rng, n, d, heights, rows = np.random.default_rng(0), 80, 120, [], Polyhedron.rows
    monkeypatch.setattr(projection, "_MOST_STACKED", 5)
    monkeypatch.setattr(Polyhedron, "rows", lambda P, i: heights.append(len(i)) or rows(P, i))
    X, y = rng.normal(size=(n, d)) + rng.normal(size=d), rng.normal(size=n)
    X = X if upper < np.inf else X - 0.5 * np.outer(y, np.ones(d))
    centred, target = X - intercept * X.mean(axis=0), y - intercept * y.mean()
    best = lsq_linear(centred, target, (0, upper), method="bvls", tol=1e-15)
    least, bounds = 2 * best.cost, cl.constraints.Bounds(0, upper)
    model = cl.Model(
        X, y, loss=cl.losses.Squared(), penalty=None, intercept=intercept, constraints=bounds
    )
    assert model.solve().objective == pytest.approx(least, rel=1e-6)
    spec, w = declaration_of(model).spec, np.clip(best.x, 0, upper)
    for noise in (0.0, 1e-6, 1e-3, 0.1, 1.0):
        u = 2 * best.fun * (1 + noise * rng.normal(size=n))
        mu = -(u @ centred) * (best.active_mask != 0)
        point = PrimalDual(w, u=spec.rows.split(u), mu=mu)
        lower = Referee(spec, 1e-9).certify(point).certificate.lower
        assert (least * (1 - 1e-8) if noise < 1e-5 else 0) <= lower <= least
    assert max(heights) == 5
