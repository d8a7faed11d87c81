"""Rare layouts are read correctly, refused, or pointed out. None is misread in silence."""

from pathlib import Path

import pytest
from cli.cli_runs import run

import convexlin as cl

WORDS = "red,big,a blue,small,b red,small,a blue,big,b"
LONG = [
    (2**53, 2**53 + 1),
    (2**53 + 1, 10**16 + 1),
    (-(2**53) - 1, -(2**53)),
    (-1, 2**63 + 1),
    (2**63 + 1, 2**63 + 2),
    (10**25 + 1, 10**25 + 2),
]


def fit(rows, flags=""):
    Path("train.csv").write_text(rows.replace(" ", "\n"), encoding="utf-8")
    return run(f"fit train.csv -o m {flags}")


def predict(rows, flags=""):
    Path("new.csv").write_text(rows.replace(" ", "\n"), encoding="utf-8")
    return run(f"predict m new.csv {flags}")


@pytest.mark.parametrize(
    "rows", [f"green,tiny,b {WORDS}", "unknown,red,b 1,red,a 3,blue,b 5,blue,a"]
)
def test_names_that_could_be_data_are_pointed_out(rows):
    assert "Took row 1, which starts" in fit(rows).out
    assert "could be data" not in fit(rows, "--header-row 1").out


def test_no_header_keeps_the_first_row_of_words():
    assert "Read 5 rows" in fit(f"green,tiny,b {WORDS}", "--no-header").out
    assert "--no-header" in predict("pink,huge red,small blue,big").err
    assert (
        "Read 3 rows" in predict("pink,huge red,small blue,big", "--no-header --allow-unseen").err
    )


def test_evident_names_get_no_remark():
    assert "could be data" not in fit("x,y 0,a 1,a x,y 3,b 4,b").out
    fit(f"color,size,y {WORDS}")
    result = predict("size,color big,red small,blue")
    assert result.out.split() == ["prediction", "a", "b"]
    assert "could be data" not in result.err


@pytest.mark.parametrize(("flags", "status"), [("", 2), ("--allow-unseen", 0)])
@pytest.mark.parametrize(("first", "second"), [("color,size,y ", ""), ("", "size,color ")])
def test_text_columns_in_another_order(first, second, flags, status):
    fit(first + WORDS)
    result = predict(second + "big,red small,blue", flags)
    assert result.status == status
    assert "in another order" in result.err


def test_columns_with_the_same_categories_have_their_order_stated():
    fit("smokes,drinks,y yes,no,a no,yes,b yes,yes,a no,no,b")
    assert "order of training ('smokes', 'drinks')" in predict("no,yes yes,no").err


@pytest.mark.parametrize("second", ["size,color,y big,red,a", "color,y,size red,a,big"])
def test_a_second_table_in_another_order_is_refused(second):
    rows = f"color,size,y {WORDS} {second}"
    assert "Row 6 repeats the column names in another order" in fit(rows).err
    assert "Read 4 rows" in fit(rows, "--drop-rows 6-7").out


def test_categories_may_be_spelled_like_the_names():
    assert "Read 4 rows" in fit("a,b b,a a,a b,b b,a", "--header-row 1").out


def test_a_cell_more_than_the_header():
    assert "('r1', 'r2') was taken as a row name" in fit("a,b,y r1,5,3,0 r2,7,4,1").out
    result = predict("a,b 1,5,3 2,7,4")
    assert result.out.split() == ["prediction", "0", "1"]
    assert "one more cell than the header" in result.err
    for rows in ("a,b 5,3,1", "a,b 5,3,0 7,4,1"):
        result = predict(rows)
        assert result.status == 2
        assert "add one to the header" in result.err
    assert "move the names" in fit("a,y, 1,0,5 2,1,7").out


def test_row_names_are_no_part_of_the_only_feature():
    fit("x,y 0,a 1,a 3,b 4,b")
    for text in ('"x"\n"1",5\n"2",7\n', '"x"\n"1" 500\n"2" 700\n'):
        Path("new.csv").write_text(text, encoding="utf-8")
        assert "R's row names" in run("predict m new.csv").err
    assert "If they follow row names" in predict("x 1,5 2,7").err


@pytest.mark.parametrize(("low", "high"), LONG)
@pytest.mark.parametrize(
    "text",
    [
        "x,y\n0,{0}\n1,{0}\n3,{1}\n4,{1}\n",
        "x,y\n0,{0}\n\n1,{0}\n2,NA\n3,{1}\n4,{1}\n",
        "x;y\n0;{0:_}\n1;{0:_}\n3;{1:_}\n4;{1:_}\n",
        "{0} 1:0\n{0} 1:1\n{1} 1:3\n{1} 1:4\n",
    ],
)
def test_long_labels_are_exact(text, low, high):
    Path("ids").write_text(text.format(low, high).replace("_", " "), encoding="utf-8")
    assert run("fit ids -o m --drop-missing --json").json["classes"] == [low, high]
    assert cl.load("m").classes.tolist() == [low, high]
    result = predict(f"x,y 0,{low} 4,{high} 5,{low}")
    assert result.out.split() == ["prediction", str(low), str(high), str(high)]
    assert "2 of 3 right" in result.err


@pytest.mark.parametrize(("low", "high"), LONG)
def test_long_labels_with_flags_and_from_python(low, high):
    rows = f"x,y 0,{low} 1,{low} 2,7 3,{high} 4,{high}"
    assert f"Telling {high} from 'not {high}'" in fit(rows, f"--positive {high}").out
    assert fit(rows, "--model ridge").status == 0
    cl.soft_margin_svm([[0], [4]], [low, high]).solve().save("m")
    assert cl.load("m").predict([[0], [4]]).tolist() == [low, high]


def test_long_categories_survive_a_gap():
    rows = f"shop,y {2**53},0 {2**53 + 1},1 ,1 {2**53},0"
    assert f"shop={2**53 + 1}" in fit(rows, "--categorical shop --drop-missing").out


def test_long_labels_survive_a_gap_in_parquet():
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.table({"x": [0, 2, 4], "y": [2**53, None, 2**53 + 1]}), "ids")
    assert run("fit ids -o m --drop-missing --json").json["classes"] == [2**53, 2**53 + 1]


def test_long_categories_survive_a_gap_in_streamed_parquet():
    pytest.importorskip("dask")
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.table({"shop": [2**53, None, 2**53 + 1], "y": [0, 1, 1]}), "shops")
    found = run("fit 'shop*' -o m --categorical shop --drop-missing --json").json
    assert found["feature_names"] == [f"shop={2**53}", f"shop={2**53 + 1}"]


def test_long_labels_are_streamed_only_as_categories():
    pytest.importorskip("dask")
    Path("ids.csv").write_text(f"x,y\n0,{2**53 + 1}\n4,{2**53 + 3}\n", encoding="utf-8")
    assert "--categorical" in run("fit 'id*.csv' -o m").err
    result = run("fit 'id*.csv' -o m --categorical y --json")
    assert result.json["classes"] == [str(2**53 + 1), str(2**53 + 3)]
