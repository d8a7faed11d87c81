"""A class is marked to the end, whatever its submissions do."""

import os
import time

import cvxpy as cp
import numpy as np
import pytest
from duality.marking.homework import EXERCISES, residuals, targets

from convexlin import InputError, NotConvexError, check_duals
from convexlin.duality import DualCheck, Marks

RIDGE = EXERCISES["ridge"].primal
ANSWER = """
import cvxpy as cp

print("loading")

def dual(X, y, lam):
    u = cp.Variable(len(y))
    size = cp.sum_squares(u) + cp.sum_squares(X.T @ u) / lam
    return cp.Problem(cp.Maximize(y @ u - size / {}))
"""
FILES = {
    "a_syntax_error": ("def dual(:", "error"),
    "b_right": (ANSWER.format(2), "consistent"),
    "c_exits": ("raise SystemExit", "error"),
    "d_other_name": ("def my_dual(X, y, lam): ...", "error"),
    "e_returns_nothing": ("def dual(X, y, lam): ...", "error"),
    "f_asks": ("input()", "error"),
    "g_wrong": (ANSWER.format(4), "refuted"),
    "h_tries_it_out": (ANSWER.format(2) + "open('my data.csv')", "consistent"),
    "i_has_a_draft": (ANSWER.format(2) + "open('my data.csv')" + ANSWER.format(4), "error"),
    "j_bad_line": (ANSWER.format("two"), "error"),
}


def test_files_are_marked_by_name(tmp_path, capfd):
    for name, (code, _) in FILES.items():
        (tmp_path / f"{name}.py").write_text(code)
    marks = check_duals(RIDGE, tmp_path, data=targets, time_limit=600)
    assert {name: check.verdict for name, check in marks.items()} == {
        name: verdict for name, (_, verdict) in FILES.items()
    }
    assert "does not define dual. It defines my_dual." in str(marks["d_other_name"])
    assert "Line 9 of j_bad_line.py: return cp.Problem(" in str(marks["j_bad_line"])
    assert "Line 10 of h_tries_it_out.py: open('my data.csv')" in str(marks)
    assert "values agree" not in str(marks)
    assert str(marks).endswith("7 error, 2 consistent, 1 refuted")
    assert "loading" not in capfd.readouterr().out


def test_no_work_in_a_folder_is_passed_over_in_silence(tmp_path):
    for name in ("eve/hw.py", ".ipynb_checkpoints/ada.py", "__pycache__/ada.pyc"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    for name in ("ada.py", "ada.ipynb", "._ada.py", "BOB.PY", "cy.ipynb", "data.csv"):
        (tmp_path / name).touch()
    with pytest.warns(UserWarning, match=r"Not marked: cy\.ipynb, eve\. ") as caught:
        marks = check_duals(RIDGE, tmp_path, data=targets, time_limit=600)
    assert set(marks) == {"ada", "BOB"}
    assert caught[0].filename == __file__


def test_the_table_tells_one_slip_from_another():
    reasons = ("Too high.", "The claimed point breaks yᵀα = 0. " * 4, "Line\n" * 20)
    lines = str(Marks(ada=DualCheck("refuted", reasons))).splitlines()
    assert "breaks yᵀα = 0" in lines[3]
    assert len(lines) == 9
    assert max(map(len, lines)) < 110


def test_one_that_does_not_end_is_stopped():
    marks = check_duals(RIDGE, {"slow": lambda X, y, lam: time.sleep(1e6)}, time_limit=0.2)
    assert marks["slow"].verdict == "timeout"


class Crash:
    def __reduce__(self):
        return os._exit, (1,)


def test_the_rest_go_on_after_a_crash_and_share_the_parameters():
    X, y, _ = targets(np.random.default_rng(0))
    lam = cp.Parameter(pos=True, value=1.0)
    answers = {"crash": Crash(), "right": residuals(X, y, lam), "slip": residuals(X, y, lam, 1)}
    marks = check_duals(RIDGE(X, y, lam), answers, time_limit=600)
    assert [check.verdict for check in marks.values()] == ["error", "consistent", "refuted"]


def test_a_fault_of_the_primal_is_raised_and_not_laid_to_the_class():
    with pytest.raises(InputError, match="primal function failed"):
        check_duals(lambda X, y, lam: 1 / 0, {"ada": residuals})
    with pytest.raises(NotConvexError):
        check_duals(lambda: cp.Problem(cp.Maximize(cp.Variable() ** 2)), {"ada": residuals})


@pytest.mark.parametrize(
    ("submissions", "options", "message"),
    [
        ("folder", {}, "list of one or more files"),
        ([], {}, "No file was given"),
        ([residuals], {}, "dictionary from names"),
        ({"ada": residuals}, {"time_limit": 0}, "positive"),
    ],
)
def test_bad_input(submissions, options, message):
    with pytest.raises(InputError, match=message):
        check_duals(RIDGE, submissions, **options)


def test_names_and_messages_stay_text_in_a_notebook():
    page = Marks({"<b>": DualCheck("error", ("<script>",))})._repr_html_()
    assert "<b>" not in page
    assert "&lt;script&gt;" in page
