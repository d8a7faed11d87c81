"""Solve a model on your data by every route, and compare the answers."""

from __future__ import annotations

import argparse

from convexlin.cli.failures import in_flags
from convexlin.cli.output import Output
from convexlin.cli.solving import add_solver_arguments, present, solver_options
from convexlin.cli.training import add_training_arguments, prepare


def configure(parser: argparse.ArgumentParser) -> None:
    add_training_arguments(parser)
    add_solver_arguments(parser, every_route=True)


def run(arguments: argparse.Namespace, output: Output) -> int:
    with prepare(arguments, output) as training, in_flags(training.data):
        report = training.model.verify(**solver_options(arguments))
    return present(report, output)
