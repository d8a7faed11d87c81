"""Verify a model, and write its formulas, tables and pictures as one HTML page."""

from __future__ import annotations

import argparse
import os

from convexlin.cli.failures import in_flags
from convexlin.cli.output import Output
from convexlin.cli.solving import add_solver_arguments, check_destination, present, solver_options
from convexlin.cli.training import add_training_arguments, prepare


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="PAGE", help="the HTML file")
    parser.add_argument("--title", metavar="TEXT", help="default: the names of the model and FILE")
    add_training_arguments(parser)
    add_solver_arguments(parser, every_route=True)


def run(arguments: argparse.Namespace, output: Output) -> int:
    check_destination(arguments.output, arguments.file)
    with prepare(arguments, output) as training, in_flags(training.data):
        source = os.path.basename(arguments.file) if arguments.file != "-" else "standard input"
        title = arguments.title or f"{training.name} on {source or arguments.file}"
        notes = str(training.data.summary).splitlines()
        if training.labels:
            notes.append(
                f"True stands for {training.labels[1]!r}, and False for the other classes."
            )
        report = training.model.report(
            arguments.output, title=title, notes=notes, **solver_options(arguments)
        )
    status = present(report, output)
    output.say(f"\nWrote {arguments.output}.")
    output.record(output=arguments.output)
    return status
