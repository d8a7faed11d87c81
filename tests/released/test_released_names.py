"""The release's modules still import, and its functions and classes still load from a pickle."""

import importlib
import importlib.util
import json
import pickle
import pkgutil
import subprocess
import sys

import pytest
from released.answers import RELEASE

import convexlin as cl
from convexlin import _moved
from convexlin._problem.spec import Spec

RECORD = json.loads((RELEASE / "names.json").read_text(encoding="utf-8"))


def test_every_released_function_and_class_loads_from_its_pickle():
    assert len(RECORD["pickles"]) > 150
    for name, text in RECORD["pickles"].items():
        loaded = pickle.loads(text.encode())
        assert callable(loaded), name
        assert loaded is pkgutil.resolve_name(name), name
        assert pickle.loads(pickle.dumps(loaded)) is loaded, name


def test_only_modules_of_the_release_are_stood_in_for():
    assert {f"convexlin.{name}" for name in _moved.RELEASED} <= set(RECORD["modules"])
    for name in ("errors.nonsense", "storage.nonsense", "arrays.place", "solvers.conic.nonsense"):
        with pytest.raises(ModuleNotFoundError):
            importlib.import_module(f"convexlin.{name}")
    assert importlib.util.find_spec("convexlin.budgeted.nonsense") is None
    with pytest.raises(ImportError):
        from convexlin.errors import nonsense  # noqa: F401
    assert not hasattr(cl, "nonsense")


def test_an_old_module_lists_its_names():
    found = {}
    exec("from convexlin.errors import *\nfrom convexlin.budgeted import *", found)
    assert found["InputError"] is cl.InputError
    assert found["budget_svm"] is cl.budget_svm
    assert {"ridge", "kernel_svm"} <= set(dir(importlib.import_module("convexlin.models")))
    assert {"load", "save"} <= set(dir(importlib.import_module("convexlin.storage")))


def test_old_modules_are_attributes_without_an_import():
    code = "import convexlin as cl; cl.report.write_report, cl.budgeted.model.BudgetModel"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_class_with_renamed_fields_is_itself_by_its_old_path():
    assert importlib.import_module("convexlin.spec").Spec is Spec


def test_saving_by_the_old_functions(tmp_path):
    from convexlin.storage import load, save

    solution = cl.ridge([[0.0], [1.0]], [0.0, 1.0]).solve()
    save(solution, tmp_path / "model")
    assert load(tmp_path / "model").objective == solution.objective


def test_the_class_of_a_derived_dual_loads_by_its_old_path():
    loaded = pickle.loads(b"cconvexlin.duality.derive.program\nDualProblem\n.")
    assert type(cl.dualize(cl.ridge([[0.0], [1.0]], [0.0, 1.0]).primal()).problem) is loaded
