"""What users may rely on. Run this file as a script to record an addition in the snapshot.

What has been released is checked in ``released``, against a record that is never rewritten.
"""

import argparse
import dataclasses
import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
PARTS = [
    "cli",
    "constraints",
    "distributed",
    "duality",
    "estimators",
    "kernels",
    "losses",
    "methods",
    "penalties",
    "plots",
    "tables",
    "testing",
    "textbook",
]
RESULTS = {
    *("Comparison", "Counterexample", "Dataset", "Dual", "DualCheck", "Encoding", "FitCertificate"),
    *("FormResult", "KKTCondition", "KKTReport", "PerceptronTrace", "StrongDuality"),
    *("Summary", "Trace"),
}
"""Exported classes whose constructors are internal."""
MODULES = ["convexlin", *(f"convexlin.{name}" for name in PARTS)]
RETURNED = [
    "_models.budgeted.model.BudgetModel",
    "_models.budgeted.solution.BudgetSolution",
    "_models.multinomial.solution.MultinomialSolution",
    "_models.results.kkt.Optimality",
    "_models.results.prices.ConstraintStatus",
    "_models.kernel_family.density.DensitySolution",
    "_models.kernel_family.density.KernelDensity",
    "_models.kernel_family.kmeans.KernelKMeans",
    "_models.kernel_family.kmeans.KMeansSolution",
    "_models.kernel_family.pca.KernelPCA",
    "_models.kernel_family.pca.PCASolution",
    "_models.verify.RouteResult",
    "_models.nu.model.NuModel",
    "_models.nu.model.OneClassModel",
    "_models.nu.solution.NuSolution",
    "_models.handwritten.solution.ProblemSolution",
]
"""Users meet these only as results. Their members are public, but not their homes."""


def returned_members():
    for path in RETURNED:
        module, name = path.rsplit(".", 1)
        yield from list(
            describe(f"result.{name}", getattr(import_module(f"convexlin.{module}"), name))
        )[1:]


def public_objects():
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            if callable(value := getattr(module, name)):
                yield f"{module.__name__}.{name}", value


def signature(function):
    parameters = [
        p.replace(annotation=p.empty)
        for p in inspect.signature(function).parameters.values()
        if p.name != "self" and not p.name.startswith("_")
    ]
    return str(inspect.Signature(parameters))


def is_ours(value):
    return getattr(value, "__module__", "").startswith("convexlin")


def describe(name, value):
    if not inspect.isclass(value):
        yield name + signature(value)
        return
    made_by_users = not (dataclasses.is_dataclass(value) and name.count(".") == 1)
    made_by_users &= value.__name__ not in RESULTS
    yield name + (signature(value.__init__) if made_by_users and is_ours(value.__init__) else "")
    members = dict.fromkeys(getattr(value, "__dataclass_fields__", ()))
    for base in reversed(list(filter(is_ours, value.__mro__))):
        members |= vars(base)
    is_part = name.split(".")[1] in ("losses", "penalties", "kernels", "constraints")
    if is_part and not name.endswith((".Loss", ".Penalty")):
        return
    for member, item in sorted(members.items()):
        if not member.startswith(("_", "set_")):
            yield f"{name}.{member}{signature(item) if inspect.isfunction(item) else ''}"


def flags():
    from convexlin.cli.program import build_parser

    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    for command, parser in commands.choices.items():
        for action in parser._actions:
            choices = " {" + ",".join(map(str, action.choices)) + "}" if action.choices else ""
            yield f"$ convexlin {command} {' '.join(action.option_strings) or action.dest}{choices}"


def surface():
    return [
        *(line for pair in public_objects() for line in describe(*pair)),
        *returned_members(),
        *flags(),
    ]


def test_the_surface_is_as_recorded():
    assert surface() == SNAPSHOT.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize(
    ("name", "value"), list(public_objects()), ids=lambda v: v if isinstance(v, str) else ""
)
def test_a_public_name_is_documented_with_an_example(name, value):
    assert value.__doc__
    assert ">>>" in value.__doc__


def test_importing_loads_no_optional_library():
    code = "import sys, cvxpy; m = set(sys.modules)\n"
    code += "from convexlin import ridge; print(*{*sys.modules} - m)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    late = {"dask", "matplotlib", "numba", "pandas", "sklearn", "torch", "tqdm"}
    assert late.isdisjoint(loaded.stdout.split())


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n", encoding="utf-8")
