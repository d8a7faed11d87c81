"""Verify a model, and write its formulas, tables and pictures as one HTML page."""

from __future__ import annotations

import argparse

from convexlin.cli.failures import in_flags
from convexlin.cli.output import Output
from convexlin.cli.solving import add_solver_arguments, check_destination, present, solver_options
from convexlin.cli.training import add_training_arguments, prepare


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="PAGE", help="the HTML file")
    add_training_arguments(parser)
    add_solver_arguments(parser, every_route=True)


def run(arguments: argparse.Namespace, output: Output) -> int:
    check_destination(arguments.output, arguments.file)
    with prepare(arguments, output) as training, in_flags(training.data):
        report = training.model.report(arguments.output, **solver_options(arguments))
    status = present(report, output)
    output.say(f"\nWrote {arguments.output}.")
    output.record(output=arguments.output)
    return status
