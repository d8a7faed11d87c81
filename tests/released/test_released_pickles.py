"""Pickles that a release wrote load whole, and answer as they did then."""

import dataclasses
import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
from released.answers import ON_ROWS, RELEASE, answers

with zipfile.ZipFile(RELEASE / "pickles.zip") as archive:
    FILES = {name: archive.read(name) for name in archive.namelist()}
with tarfile.open(RELEASE.with_name("0.2.0") / "pickles.tar.xz") as archive:
    FILES |= {f"0.2.0 {each.name}": archive.extractfile(each).read() for each in archive}
NAMES = [name.removesuffix(".pickle") for name in FILES if name.endswith(".pickle")]
#: These are solved anew, to a gap of 1e-6 each time. The rest is read or evaluated.
SOLVED = ("solve", "primal")


def differences(then, now, tol, where=""):
    """Where ``now`` lacks or contradicts something in ``then``."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from differences(value, now[key], tol, f"{where}.{key}")
            else:
                yield f"{where}.{key} is missing"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for position, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, tol, f"{where}[{position}]")
    elif now != (pytest.approx(then, tol, tol, nan_ok=True) if isinstance(then, float) else then):
        yield f"{where} was {then!r} and is {now!r}"


def missing_fields(value):
    """Unpickling calls no constructor, so it can leave a field unset at any depth."""
    missing = []

    class Walker(pickle.Pickler):
        def reducer_override(self, each):
            if dataclasses.is_dataclass(type(each)):
                names = (field.name for field in dataclasses.fields(each))
                missing.extend(f"{type(each).__name__}.{n}" for n in names if not hasattr(each, n))
            return NotImplemented

    Walker(io.BytesIO()).dump(value)
    return missing


@pytest.mark.parametrize("name", NAMES)
def test_a_released_pickle_answers_as_it_did(name):
    value, then = pickle.loads(FILES[f"{name}.pickle"]), json.loads(FILES[f"{name}.json"])
    assert missing_fields(value) == []
    assert " object at 0x" not in repr(value) + str(value)
    for each in (value, pickle.loads(pickle.dumps(value))):
        now = answers(each, np.array(then["rows"]))
        assert set(then["answers"]) <= set(now), now["refused"]
        for question, answer in then["answers"].items():
            tol = 2e-6 if question in SOLVED else 1e-9
            assert list(differences(answer, now[question], tol, question)) == []


def test_the_record_holds_an_answer_to_every_kind_of_question():
    records = [json.loads(FILES[f"{name}.json"])["answers"] for name in NAMES]
    for question in (*ON_ROWS, *SOLVED, "kkt", "save", "to_dict", "text"):
        assert any(question in record for record in records), question


def test_a_lost_or_changed_answer_is_caught():
    then = {"w": [1.0, 2.0], "b": 0.5, "classes": ["no", "yes"]}
    assert list(differences(then, then | {"more": 1}, 1e-9)) == []
    assert list(differences(then, {"w": [1.0, 2.001], "classes": ["no"]}, 1e-9)) == [
        ".w[1] was 2.0 and is 2.001",
        ".b is missing",
        ".classes was ['no', 'yes'] and is ['no']",
    ]


def test_a_lost_field_is_caught_at_depth():
    solution = pickle.loads(FILES["solution, Hinge.pickle"])
    del vars(solution.certificate)["lower"]
    assert missing_fields([solution]) == ["Certificate.lower"]
