"""Constraints from flags, on orthonormal centred columns, where least squares is a projection."""

import numpy as np
import pytest
from cli.cli_runs import run

import convexlin as cl
from convexlin.tables import read_dataset

# Without constraints, w = (2, -1).
TABLE = "Debt,Age,y\n.5,.5,.5\n.5,-.5,1.5\n-.5,.5,-1.5\n-.5,-.5,-.5\n"
FIT = "fit table.csv --model least-squares -o out.model"


@pytest.fixture(autouse=True)
def table(folder):
    (folder / "table.csv").write_text(TABLE)


@pytest.mark.parametrize(
    ("flags", "w"),
    [
        ("--non-negative all", [2, 0]),
        ("--bounds debt none 1 --bounds age -0.5 none", [1, -0.5]),
        ("--increasing debt,age", [0.5, 0.5]),
        ("--sum-to all 3", [3, 0]),
        ("--covariance-bound debt 0.25", [1, -1]),
        ("--standardize --bounds Debt 0 0.25", [0.25, -0.5]),
    ],
)
def test_each_flag(flags, w):
    found = run(f"{FIT} {flags} --json").json
    assert np.allclose(found["w"], w)
    assert any(found["constraints"][0]["binding"])
    assert cl.load("out.model").constraints[0].binds


def test_categories_and_libsvm_indices(folder):
    (folder / "grades.csv").write_text("grade,y\nA,3.5\nB,1.5\n")
    fit = run("fit grades.csv --model ridge --increasing grade=a,grade=b -o m --json").json
    assert np.allclose(fit["w"], 0)
    assert "'grade=A', 'grade=B'" in run("verify grades.csv --non-negative grade").err
    (folder / "rows.svm").write_text("-1.5 1:1\n-2.5 2:1\n")
    line = "fit rows.svm --model least-squares --no-intercept --non-negative 1 -o m --json"
    assert np.allclose(run(line).json["w"], [0, -2.5])


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--non-negative Dept", 2, "closest is 'Debt'"),
        ("--bounds 0 1 debt", 2, "no feature '0'"),
        ("--sum-to all one", 2, "--sum-to FEATURES TOTAL"),
        ("--increasing debt", 2, "two features or more"),
        ("--covariance-bound all 1", 2, "one feature"),
        ("--kernel rbf --non-negative debt", 2, "no coefficients to constrain"),
        ("--non-negative all --sum-to all -1", 1, "SumTo"),
    ],
)
def test_refusals(flags, status, words):
    result = run(f"verify table.csv {flags}")
    assert (result.status, words in result.err) == (status, True)


def test_a_model_constrained_in_python_predicts_from_the_raw_file(folder):
    (folder / "grades.csv").write_text("grade;y\nA;3,5\nB;1,5\n")
    data = read_dataset("grades.csv")
    rule = cl.constraints.Increasing(["grade=A", "grade=B"])
    solution = cl.ridge(data.frame, data.y, constraints=[rule]).solve()
    solution.save("m")
    assert "metadata['encoding']" in run("predict m grades.csv").err
    solution.metadata["encoding"] = data.encoding.to_dict()
    solution.save("m")
    assert np.allclose(run("predict m grades.csv --json").json["predictions"], 2.5)
