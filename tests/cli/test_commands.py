"""Each command, on problems whose answers are known in closed form."""

import csv
import io
import math
import sys

import numpy as np
import pandas as pd
import pytest
from cli.cli_runs import LINE, run
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import convexlin as cl
from convexlin._models import named as named_models
from convexlin.cli.models import MODELS

ODDS_C = 15 / 22 * math.log(2)  # gives the probabilities 0.2 and 0.8 at the ends of line.csv


@pytest.mark.parametrize(
    ("line", "objective"),
    [
        ("numbers.csv --model least-squares", 0.4),
        ("numbers.csv --model least_squares --no-intercept", 4 - 36 / 26),
        ("numbers.csv --model ridge --lam 2", 1.0),
        ("numbers.csv --model lasso --lam 2", 1.5),
        ("numbers.csv --model kernel-ridge --kernel linear --lam 2", 1.0),
        ("line.csv --model hard-margin-svm", 0.5),
        ("line.csv --C inf", 0.5),
        ("line.csv --C 0.375", 0.75**2 / 2 + 0.375 / 2),
        ("line.csv --lam 0.5", 0.5),
        ("line.csv --budget 0.5", 0.75**2 / 2),
        ("xor.csv --kernel polynomial --degree 2", 0.25),
        ("xor.csv --model hard-margin-svm --kernel rbf --sigma 1", 2 / (1 - math.exp(-2)) ** 2),
    ],
)
def test_verify_finds_the_known_optimum(line, objective):
    result = run(f"verify {line} --json")
    found = result.json
    assert (result.status, found["ok"], found["status"]) == (0, True, "verified")
    assert found["objective"] == pytest.approx(objective, rel=1e-6)
    assert found["gap"] <= 1e-6
    assert found["n_samples"] == 4


def test_every_named_model_is_offered():
    named = {name for name in vars(named_models) if name in cl.__all__ and name.islower()}
    assert {name.replace("_", "-") for name in named} | {"budget-svm"} == set(MODELS)


def test_verify_says_what_it_read_and_chose():
    status, out, _ = run("verify line.csv")
    assert status == 0
    for text in ("4 rows and 1 feature", "'no' (2 rows)", "--model soft-margin-svm", "verified"):
        assert text in out


def test_one_kind_of_route_is_partial():
    result = run("verify line.csv --solver first-order --json")
    assert (result.status, result.json["ok"], result.json["status"]) == (0, False, "partial")


def test_libsvm_from_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("-1 1:0\n-1 1:1\n+1 1:3\n+1 1:4\n"))
    found = run("fit - --output m --json").json
    assert [*found["w"], found["b"]] == pytest.approx([1, -2])
    assert run("predict m numbers.csv").out == "prediction\n-1\n-1\n1\n1\n"


def test_predictions_scores_and_probabilities(folder):
    assert run(f"fit line.csv --model logistic --C {ODDS_C} --output m").status == 0
    (folder / "new.csv").write_text("Note;X\nfirst;0\nsecond;\nthird;4\n")
    assert run("predict m new.csv").status == 2
    assert run("predict m new.csv --drop-missing --scores --output out.csv").status == 0
    found = pd.read_csv("out.csv")
    assert found[["row", "prediction"]].values.tolist() == [[2, "no"], [4, "yes"]]
    np.testing.assert_allclose(found["probability"], [0.2, 0.8], rtol=1e-6)
    np.testing.assert_allclose(found["score"], [-math.log(4), math.log(4)], rtol=1e-6)
    found = run("predict m line.csv --json").json
    assert (found["predictions"], found["accuracy"]) == (["no", "no", "yes", "yes"], 1)


def test_the_encoding_travels_with_the_model():
    """scikit-learn is given the same columns by hand."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(50, 9, 60), "town": rng.choice(["a", "b"], 60)})
    table["sample_weight"] = rng.integers(1, 4, 60)
    table["label"] = np.where(table["size"] + rng.normal(0, 9, 60) > 50, "=yes", "no")
    table.to_csv("train.csv", index=False)
    table[["town", "size"]].iloc[:9].to_csv("new.csv", index=False, sep=";", decimal=",")
    assert run("fit train.csv --model logistic --standardize --tol 1e-10 -o m").status == 0
    rows = list(csv.DictReader(io.StringIO(run("predict m new.csv --scores").out)))

    size = (table["size"] - table["size"].mean()) / table["size"].std(ddof=0)
    X = np.column_stack([size, table["town"] == "a", table["town"] == "b"])
    other = LogisticRegression(tol=1e-12).fit(X, table["label"], table["sample_weight"])
    scores = [float(row["score"]) for row in rows]
    np.testing.assert_allclose(scores, other.decision_function(X[:9]), atol=1e-4)
    assert {row["prediction"] for row in rows} == {"'=yes", "no"}
    with pytest.raises(cl.InputError, match="standardized"):
        cl.load("m").predict(pd.DataFrame(X, columns=["size", "town=a", "town=b"]))


def test_one_class_against_the_rest_with_the_default_width():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 4))
    table = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.digitize(X[:, 0], [-0.5, 0.5]))
    table.to_csv("three.csv", index=False)
    assert "--positive LABEL" in run("verify three.csv").err
    assert "--gamma 0.25," in run("fit three.csv --positive 1 --kernel rbf --standardize -o m").out
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    other = SVC(gamma=0.25, tol=1e-9).fit(X, table["kind"] == 1)
    found = run("predict m three.csv --scores --json").json
    np.testing.assert_allclose(found["scores"], other.decision_function(X), atol=1e-3)
    assert found["predictions"] == [1 if positive else "not 1" for positive in other.predict(X)]
    assert found["accuracy"] == other.score(X, table["kind"] == 1)


def test_a_numeric_target_is_a_regression(folder):
    (folder / "slope.csv").write_text("x,price\n0,0.5\n1,2.5\n2,4.5\n")
    found = run("fit slope.csv --lam 2 -o m --json").json
    assert (found["model"], found["w"]) == ("ridge", [pytest.approx(1)])
    assert run("predict m slope.csv --json").json["rmse"] == pytest.approx(math.sqrt(2 / 3))
    exact = run("verify slope.csv --model least-squares --json").json
    assert (exact["ok"], exact["gap"]) == (True, 0)


@pytest.mark.parametrize("named", [True, False])
def test_a_model_saved_from_python(named, folder):
    X = pd.DataFrame({"x": [0, 1, 3, 4], "z": 0})
    cl.hard_margin_svm(X if named else X.to_numpy(), ["no", "no", "yes", "yes"]).solve().save("m")
    (folder / "new.csv").write_text("Z,X\n9,1.5\n0,2.5\n" if named else "1.5,9\n2.5,0\n")
    assert run("predict m new.csv").out == "prediction\nno\nyes\n"


def test_a_poisson_model_predicts_counts(folder):
    cl.Model([[0], [0], [1], [1]], [1, 3, 5, 7], cl.losses.Poisson()).solve().save("m")
    (folder / "new.csv").write_text("x,y\n0,2\n1,6\n")
    found = run("predict m new.csv --json").json
    assert found["predictions"] == pytest.approx([2, 6], rel=1e-4)  # the groups' means
    assert found["rmse"] < 1e-3
    (folder / "far.csv").write_text("x\n1e6\n")
    assert "Row 2 is so far" in run("predict m far.csv").err


@pytest.mark.parametrize("name", MODELS)
def test_show_needs_no_data(name):
    text, latex = run(f"show --model {name}"), run(f"show --model {name} --latex")
    assert text.status == latex.status == 0
    assert text.out.index("minimize") < text.out.index("maximize")
    assert latex.out.isascii()
    assert latex.out.count("\\begin{aligned}") == 2
    assert "\\" not in run(f"show --model {name}", encoding="ascii").out


def test_show_follows_the_flags():
    found = run("show --kernel poly --degree 4 --C 7 --json").json
    assert all(text in found["dual"] for text in ("0 ≤ α ≤ C", "yᵀα = 0", "C = 7"))
    assert "p = 4" in found["kernel"]
    assert "yᵀα" not in run("show --no-intercept").out
    assert "0 <= alpha <= C" in run("show --model kernel-svm", encoding="cp1252").out


def test_demo():
    result = run("demo", encoding="ascii")
    assert result.status == 0
    assert result.out.count("Status: verified.") == 5
    assert "\\" not in result.out


def test_report(folder):
    pytest.importorskip("matplotlib")
    (folder / "line.csv").write_text(LINE.replace("x,", "<b>x,"))
    result = run("report line.csv --output page.html --json")
    assert (result.status, result.json["objective"]) == (0, pytest.approx(0.5))
    page = (folder / "page.html").read_text(encoding="utf-8")
    assert "verified" in page.lower()
    assert "<b>x" not in page
