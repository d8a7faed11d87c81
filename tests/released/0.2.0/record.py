"""How release 0.2.0 wrote the pickles beside this file, of the kinds that were new in it.

    PYTHONPATH=tests python tests/released/0.2.0/record.py

They stand for what users have saved, so they are never written again. Nothing here holds a CVXPY
object, whose pickles are CVXPY's to keep.
"""

import io
import json
import pickle
import tarfile
from pathlib import Path

import cvxpy as cp
import numpy as np
from released.answers import answers

import convexlin as cl
from convexlin import estimators, losses, penalties

rng = np.random.default_rng(0)
X, NEW = rng.standard_normal((9, 3)).round(1), rng.standard_normal((2, 3)).round(1)
y = (X @ [1.0, -2.0, 0.5] + rng.standard_normal(9)).round(1)
signs, three, counts = np.where(y > np.median(y), 1, -1), np.arange(9) % 3, rng.poisson(2, 9)
GAUSSIAN = cl.kernels.Gaussian(sigma=1.5)


def models():
    coupled = penalties.Group(1.0, [[0, 1], [2]]) + penalties.Fused(0.5)
    for name, model in [
        ("nu-SVM", cl.nu_svm(X, signs, 0.6)),
        ("one class", cl.one_class_svm(X, 0.5, GAUSSIAN)),
        ("offset and uneven penalty", cl.lasso(X, y, [0.0, 1.0, 2.0], offset=counts)),
        ("coupled penalties", cl.Model(X, y, losses.SquaredEpsilonInsensitive(), coupled)),
        ("Multinomial", cl.Multinomial(X, three, penalties.Group(0.3, [[0, 1], [2]]))),
    ]:
        yield f"model, {name}", model
        yield f"solution, {name}", model.solve()
    yield "path, Multinomial", cl.Multinomial(X, three).path(C=[1.0, 2.0])


def problems():
    w = cp.Variable(3)
    problem = cp.Problem(cp.Maximize(cp.sum(w) - cp.norm(X @ w - y)), [cp.norm(w) <= 1])
    problem.solve(method="convexlin")
    yield "solution of a problem", problem.solver_stats.extra_stats
    yield "report of a problem", cl.verify(problem, solvers=["first_order"])


def fitted():
    search = {"l1_ratios": [0.0], "scoring": "accuracy", "use_legacy_attributes": False}
    for estimator, target in [
        (estimators.ElasticNetCV(alphas=2, cv=2), y),
        (estimators.LassoCV(alphas=2, cv=2), y),
        (estimators.LinearSVC(), three),
        (estimators.LinearSVR(), y),
        (estimators.LogisticRegressionCV(Cs=2, cv=2, **search), signs),
        (estimators.MultiTaskElasticNet(0.1), np.column_stack([y, counts])),
        (estimators.MultiTaskLasso(0.1), np.column_stack([y, counts])),
        (estimators.NuSVC(), three),
        (estimators.OneClassSVM(), None),
        (estimators.PoissonRegressor(), counts),
        (estimators.QuantileRegressor(alpha=0.01), y),
        (estimators.RidgeCV(), y),
        (estimators.RidgeClassifier(), signs),
        (estimators.SVR(), y),
    ]:
        yield f"estimator, {type(estimator).__name__}", estimator.fit(X, target)


def errors():
    for attempt in (
        lambda: cl.nu_svm(X, signs, 1.0),
        lambda: cl.one_class_svm(X - X.mean(axis=0)).solve(),
        lambda: estimators.SVR(C=-1).fit(X, y),
    ):
        try:
            attempt()
        except cl.ConvexlinError as error:
            yield f"error, {type(error).__name__}", error
        else:
            raise SystemExit("An attempt raised no error.")


def main():
    files = {}
    for group in (models, problems, fitted, errors):
        for name, value in group():
            files[f"{name}.pickle"] = data = pickle.dumps(value, protocol=4)
            given = {"rows": NEW.tolist(), "answers": answers(pickle.loads(data), NEW)}
            files[f"{name}.json"] = json.dumps(given).encode()
    with tarfile.open(Path(__file__).with_name("pickles.tar.xz"), "x:xz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main()
