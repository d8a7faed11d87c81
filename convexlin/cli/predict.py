"""Apply a saved model to new rows, and write the predictions as CSV."""

from __future__ import annotations

import argparse
from functools import partial
from typing import Any

import numpy as np

from convexlin._base.errors import InputError
from convexlin._models.multinomial.solution import MultinomialSolution
from convexlin._models.solution import Solution, load, predictor_of
from convexlin.cli.failures import CERTIFIED, in_flags
from convexlin.cli.output import Output
from convexlin.cli.solving import check_destination, quality, solution_fields
from convexlin.cli.sources import add_source_arguments, is_several, map_features, record
from convexlin.kernels import Precomputed
from convexlin.tables import Dataset, Encoding, write_predictions
from convexlin.tables.encoding import Column
from convexlin.tables.matching import as_kernel_values
from convexlin.tables.table import row_error

Saved = Solution | MultinomialSolution


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file that `convexlin fit` or save wrote")
    add("-o", "--output", default="-", metavar="CSV", help="default: standard output")
    add("--scores", action="store_true", help="add a classifier's scores and any probabilities")
    add("--row-numbers", action="store_true", help="add each row's number in FILE")
    add_source_arguments(parser, training=False)


def run(arguments: argparse.Namespace, output: Output) -> int:
    to_file = arguments.output != "-"
    if to_file:
        check_destination(arguments.output, arguments.model, arguments.file)
    solution = load(arguments.model)
    if arguments.scores and solution.classes is None:
        raise InputError(
            "--scores does not apply to a regression. Leave it out.",
            argument="scores",
        )
    encoding = _encoding(solution)
    if isinstance(solution, Solution) and isinstance(predictor_of(solution).kernel, Precomputed):
        encoding = as_kernel_values(encoding)
    output.record(**solution_fields(solution))
    predict = partial(_predicted, solution, arguments.scores)
    try:
        parts, summary = map_features(arguments, encoding, predict)
    except InputError as error:
        if "encoding" not in solution.metadata and "=" in str(error.column):
            error.add_note(
                "To have text columns encoded, set solution.metadata['encoding'] = "
                "data.encoding.to_dict() before saving."
            )
        raise
    record(summary, output)
    # Standard output may be the CSV, so everything else goes beside it.
    remark = output.say if to_file or output.as_json else output.note
    remark(summary)
    if not solution.certificate.certified:
        output.note(f"warning: This model was not certified (gap {solution.certificate.gap:.1e}).")

    names, tables = zip(*parts, strict=True)
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    columns = {name: np.concatenate([table[name] for table in tables]) for name in shared}
    y = columns.pop("target", None)
    # With several files, or rows left out, a prediction's place does not tell what it is for.
    if is_several(arguments.file):
        files = np.repeat(np.array(names, dtype=object), [len(table["row"]) for table in tables])
        columns = {"file": files, **columns}
    elif not (arguments.row_numbers or arguments.drop_missing):
        del columns["row"]
    if to_file or not output.as_json:
        write_predictions(columns, arguments.output)
    else:
        plurals = {"prediction": "predictions", "probability": "probabilities"}
        output.record(**{plurals.get(name, f"{name}s"): columns[name] for name in columns})
    if y is not None:
        words, figures = quality(columns["prediction"], y, classifies=solution.classes is not None)
        remark(f"Against the file's target: {words}.")
        output.record(**figures)
    if to_file:
        remark(f"Wrote {arguments.output}.")
        output.record(output=arguments.output)
    output.record(ok=True)
    return CERTIFIED


def _encoding(solution: Saved) -> Encoding | int:
    """That of ``convexlin fit``. A model saved from Python has at most the names of its columns."""
    if isinstance(saved := solution.metadata.get("encoding"), dict):
        return Encoding.from_dict(saved)
    names = tuple(map(str, solution.feature_names or ()))
    if not any(isinstance(name, str) for name in solution.feature_names or ()):
        if isinstance(solution, Solution):
            return predictor_of(solution).n_features
        return len(solution.w)
    classes = () if solution.classes is None else solution.classes.tolist()
    categories = tuple(label for label in classes if isinstance(label, str)) or None
    name = "target"
    if name in names:
        name += "_" * max(map(len, names))
    target = Column(name, categories)
    return Encoding(len(names), tuple(map(Column, names)), target, (*names, name), named=True)


def _labels(solution: Saved) -> list[Any] | None:
    """How ``--positive`` spells False and True."""
    labels = solution.metadata.get("labels") if "encoding" in solution.metadata else None
    return labels if isinstance(labels, list) and len(labels) == 2 else None


def _predicted(solution: Saved, with_scores: bool, data: Dataset) -> dict[str, np.ndarray]:
    """The columns of the result for these rows, and their "target" if they have one."""
    columns = {"row": data.rows}
    if (y := _comparable(solution, data)) is not None:
        columns["target"] = y
    with in_flags(data), np.errstate(all="ignore"):
        # A regression's prediction need not be its score: a count is the exponential of that.
        evaluate = solution.predict if solution.classes is None else solution.decision_function
        scores = predicted = evaluate(data.X)
    finite = np.isfinite(scores if scores.ndim == 1 else scores.sum(axis=1))
    if not finite.all():
        complaint = " is so far from the training data that its score overflows. Check its values."
        raise row_error(data.rows[np.argmin(finite)], complaint)
    if isinstance(solution, MultinomialSolution):
        columns["prediction"] = solution.classes.astype(object)[scores.argmax(axis=1)]
        if with_scores:
            columns["score"] = scores.max(axis=1)
            columns["probability"] = solution.predict_proba(data.X).max(axis=1)
        return columns
    if solution.classes is not None:
        labels = _labels(solution) or solution.classes.tolist()
        predicted = np.array(labels, dtype=object)[(scores > 0).astype(int)]
    columns["prediction"] = predicted
    if with_scores:
        columns["score"] = scores
        if predictor_of(solution).probabilistic:
            columns["probability"] = solution.predict_proba(data.X)[:, 1]
    return columns


def _comparable(solution: Saved, data: Dataset) -> np.ndarray | None:
    """The file's targets in the model's terms, if it has any of the model's kind."""
    if data.y is None:
        return None
    if solution.classes is None:
        return None if data.y.dtype.kind == "U" else data.y.astype(float)
    y = data.y.astype(object)
    if labels := _labels(solution):
        return np.array(labels, dtype=object)[(y == labels[1]).astype(int)]
    return y if set(y) & set(solution.classes.tolist()) else None
