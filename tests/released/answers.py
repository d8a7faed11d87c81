"""What an object answers through its released members, as JSON data."""

import inspect
import json
import re
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import NotFittedError

import convexlin as cl

RELEASE = Path(__file__).with_name("35a7b2e")
SURFACE = Path(__file__).parents[1] / "public_surface.txt"
ON_ROWS = ("predict", "predict_proba", "decision_function", "transform", "log_density")
#: Wording may improve, and a DataFrame of X says nothing more than X.
UNRECORDED = ("frame", "note", "notes", "message", "reason", "reasons", "assumptions")
#: Reading these warns.
DEPRECATED = ("probA_", "probB_")


@cache
def released():
    return json.loads((RELEASE / "surface.json").read_text(encoding="utf-8"))


@cache
def _attributes(kind):
    """A class's public attributes, and its constructor's arguments, which most keep as such."""
    found = set()
    for name, signature in released()["names"].items():
        *_, owner, member = ["", *name.split(".")]
        if owner == kind and signature is None:
            found.add(member)
        if member == kind and signature:
            found.update(parameter[0] for parameter in signature)
    found.update(re.findall(rf"^\S+\.{kind}\.(\w+)$", SURFACE.read_text("utf-8"), re.MULTILINE))
    return found.difference(UNRECORDED, DEPRECATED)


def plain(value, depth=2):
    if value is None or isinstance(value, str | int | float):
        return value
    if sparse.issparse(value):
        return value.toarray().tolist()
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index):
        return plain(value.tolist(), depth)
    if isinstance(value, dict):
        return {str(key): plain(item, depth) for key, item in value.items()}
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [plain(item, depth) for item in value]
    if depth == 0:
        return {}
    names = _attributes(type(value).__name__)
    if hasattr(value, "_fields"):
        names = names.union(value._fields)
    if hasattr(value, "fit"):
        names = names.union(name for name in vars(value) if name[-1] == "_" and name[0] != "_")
    return {
        name: plain(item, depth - 1)
        for name in sorted(names)
        if (item := getattr(value, name, None)) is not None and not inspect.isroutine(item)
    }


def answers(value, rows):
    """``rows`` are for the methods that predict. A refusal is kept under "refused", by its type."""
    found = {"attributes": plain(value), "refused": {}}
    questions = {name: lambda name=name: getattr(value, name)(rows) for name in ON_ROWS}
    questions |= {
        "kkt": lambda: {"ok": (kkt := value.kkt()).ok, "roles": kkt.roles},
        "save": lambda: _saved(value).decision_function(rows),
        "solve": lambda: value.solve().objective,
        "to_dict": lambda: value.to_dict(),
    }
    if hasattr(value, "certify"):  # the kernel family's relaxations solve less accurately
        questions["primal"] = lambda: value.primal().solve(solver="CLARABEL")
    for name, ask in questions.items():
        if hasattr(value, name):
            try:
                found[name] = plain(ask())
            except (cl.ConvexlinError, NotFittedError) as error:
                found["refused"][name] = type(error).__name__
    if isinstance(value, BaseException):
        found["text"] = str(value)
    return found


def _saved(solution):
    with tempfile.TemporaryDirectory() as folder:
        solution.save(path := Path(folder, "model"))
        return cl.load(path)
