"""The one table of moved names, through which the pickles of earlier releases still load.

A pickle names each class by its module. An old module is answered by a stand-in that hands out
today's objects. Entries are added here whenever something that can be pickled moves or is renamed,
and are never removed.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

MODULES = {
    "arrays": "_base.arrays",
    "arrays.columns": "_base.arrays.rows",
    "auditing": "estimators.auditing",
    "budgeted": "_models.budgeted",
    "certificate": "_certificate",
    "declaration": "_models.declaration",
    "display": "_base.display",
    "distributed.matching": "_models.results.matching",
    "distributed.schema": "tables.survey",
    "duality.marking.datasets": "duality.marking.data.built_in",
    "duality.marking.matching": "duality.marking.pointwise.matching",
    "duality.marking.probing": "duality.marking.pointwise.probing",
    "duality.marking.quadratic": "duality.marking.problems.quadratic",
    "duality.marking.values": "duality.marking.problems.maximization",
    "duality.state": "_cvxpy.values",
    "errors": "_base.errors",
    "kernels.single": "kernels.float32",
    "model": "_models.model",
    "models": "_models.named",
    "multinomial": "_models.multinomial",
    "multinomial.spec": "_models.multinomial.spec",
    "paths": "_models.paths",
    "plots.unsupervised": "plots.kernel_family",
    "polyhedron": "_problem.polyhedron",
    "recognition": "_models.handwritten",
    "report": "plots.report",
    "results": "_models.results",
    "results.solution": "_models.solution",
    "solvers": "_solvers",
    "spec": "_problem.spec",
    "storage": "_models.storage",
    "unsupervised": "_models.kernel_family",
    "verify": "_models.verify",
}
"""Old and new names below ``convexlin``. A package's entry also holds for its `CONTENTS`."""

CONTENTS = {
    "arrays": "backend compensated factor labels lazy linalg matrix rows sampling single threads "
    "validate",
    "auditing": "audit judges",
    "budgeted": "bounds formulation judging model search solution witness",
    "certificate": "basis certificate kernel lower projection recovery referee upper witness",
    "multinomial": "model solution",
    "paths": "path tracing",
    "report": "findings markup mathematics pictures witnesses writing",
    "results": "kkt predictor prices training",
    "solvers": "loop progress routes",
    "storage": "archive multipliers predictors solutions values",
    "unsupervised": "centred cluster_search data density forms kmeans lloyd pca problem relaxation "
    "run solution spectrum subspace",
}
"""The modules that an old package had, and that moved with it."""

RELEASED = {
    *MODULES,
    *(f"{package}.{module}" for package in CONTENTS for module in CONTENTS[package].split()),
}

NAMES = {
    "arrays.backend._restore": "_base.arrays.place._restore",
    "auditing.certify": "estimators.auditing.audit.certify",
    "budgeted.BudgetModel": "_models.budgeted.model.BudgetModel",
    "budgeted.BudgetSolution": "_models.budgeted.solution.BudgetSolution",
    "budgeted.BudgetTooSmallError": "_models.budgeted.witness.BudgetTooSmallError",
    "budgeted.budget_svm": "_models.budgeted.model.budget_svm",
    "multinomial.Multinomial": "_models.multinomial.model.Multinomial",
    "multinomial.MultinomialSolution": "_models.multinomial.solution.MultinomialSolution",
    "paths.Path": "_models.paths.path.Path",
    "paths.trace": "_models.paths.tracing.trace",
    "report.write_report": "plots.report.writing.write_report",
    "spec.Point": "_problem.spec.PrimalDual",
    "storage.load": "_models.solution.load",
    "storage.save": "_models.solution.Solution.save",
    "storage.solutions.load": "_models.solution.load",
    "storage.solutions.save": "_models.solution.Solution.save",
    "unsupervised.data.Data": "_models.kernel_family.data.KernelData",
}
"""Objects that were renamed, or did not move with their module."""

FIELDS = {
    "spec.Spec": {"sides": "polyhedron", "fold": "fixed"},
    "multinomial.spec.SoftmaxSpec": {"sides": "polyhedron", "fold": "fixed"},
}
"""Attributes that were renamed, by the old name of their class."""


def install(public: Sequence[str]) -> None:
    """Answer imports of the old modules. Other finders go first, and other packages are ignored."""
    if not any(isinstance(finder, _OldModules) for finder in sys.meta_path):
        sys.meta_path.append(_OldModules())
    # A first import binds a module's name in its package, where it would hide a public function.
    for name in MODULES.keys() & public:
        import_module(f"convexlin.{name}")
        vars(sys.modules["convexlin"]).pop(name, None)


def old_module(name: str) -> ModuleType:
    """``convexlin.errors`` and the like, as attributes of the package."""
    if name not in MODULES:
        raise AttributeError(f"module 'convexlin' has no attribute {name!r}")
    return import_module(f"convexlin.{name}")


def _successor(old: str) -> ModuleType:
    package, _, module = old.rpartition(".")
    new = MODULES[old] if old in MODULES else f"{MODULES[package]}.{module}"
    return import_module(f"convexlin.{new}")


def _exported(module: str) -> list[str]:
    """What ``from module import *`` binds."""
    successor = _successor(module)
    public = [name for name in vars(successor) if not name.startswith("_")]
    moved = [name.rpartition(".") for name in NAMES]
    own = [name for home, _, name in moved if home == module and not name.startswith("_")]
    return sorted({*getattr(successor, "__all__", public), *own})


def _resolve(module: str, name: str) -> Any:
    old = f"{module}.{name}"
    if name == "__all__":
        return _exported(module)
    if old in RELEASED:
        return import_module(f"convexlin.{old}")
    if old in NAMES:
        found = resolve_name(f"convexlin.{NAMES[old]}")
    elif name.startswith("__") or not hasattr(_successor(module), name):
        raise AttributeError(f"module 'convexlin.{module}' has no attribute {name!r}")
    else:
        found = getattr(_successor(module), name)
    if old in FIELDS:
        _accept_old_fields(found, FIELDS[old])
    return found


def _accept_old_fields(cls: Any, fields: dict[str, str]) -> None:
    """From now on, the class renames the attributes that pickle hands to its instances."""

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        vars(self).update({fields.get(name, name): value for name, value in state.items()})

    cls.__setstate__ = __setstate__


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, old = fullname.partition(".")
        if package == "convexlin" and old in RELEASED:
            return ModuleSpec(fullname, self, is_package=old in CONTENTS)
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("convexlin.")
        vars(module).update(__getattr__=partial(_resolve, old), __dir__=partial(_exported, old))
