"""Pairs of positive numbers whose products go to μ: one for each row with an end to its multiplier.

The *room* is the multiplier's distance from that end, and ``sign`` is 1 if it is the upper one. The
row's argument holds ``sign`` times the *slack*. Each loop reads its vectors once and writes in
place, since at a million rows memory is all that a step costs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin._base.compiling import compiled
from convexlin._problem.functions.base import Numbers


class Pairs(NamedTuple):
    """A step is to change each product by ``wanted``."""

    sign: float
    slack: Numbers
    room: Numbers
    wanted: Numbers
    slack_step: Numbers
    room_step: Numbers


def at_rest(sign: float, slack: Numbers, room: Numbers) -> Pairs:
    return Pairs(sign, slack, room, *np.zeros((3, len(slack))))


@compiled
def linearize(pairs: Pairs, miss: Numbers, compliance: Numbers) -> float:
    """Take the slacks from ``miss``, and add to 1 / D. Returns the sum of the products."""
    total = 0.0
    for i in range(len(miss)):
        slack, room = pairs.slack[i], pairs.room[i]
        miss[i] -= pairs.sign * slack
        compliance[i] += slack / room
        total += slack * room
    return total


@compiled
def aim(pairs: Pairs, mu: float, second_order: float, shift: Numbers) -> None:
    """Want every product to be μ, given that share of the last step's second-order term."""
    for i in range(len(shift)):
        wanted = mu - pairs.slack[i] * pairs.room[i]
        if second_order:
            wanted -= second_order * pairs.slack_step[i] * pairs.room_step[i]
        pairs.wanted[i] = wanted
        shift[i] -= pairs.sign * wanted / pairs.room[i]


@compiled
def follow(pairs: Pairs, du: Numbers) -> tuple[float, float]:
    """The steps that go with du. Returns the largest share that a slack, and a room, would lose."""
    primal = dual = 0.0
    for i in range(len(du)):
        slack, room = pairs.slack[i], pairs.room[i]
        room_step = -pairs.sign * du[i]
        slack_step = (pairs.wanted[i] - slack * room_step) / room
        pairs.slack_step[i], pairs.room_step[i] = slack_step, room_step
        if -slack_step > primal * slack:
            primal = -slack_step / slack
        if -room_step > dual * room:
            dual = -room_step / room
    return primal, dual


@compiled
def products_after(pairs: Pairs, primal: float, dual: float) -> float:
    total = 0.0
    for i in range(len(pairs.slack)):
        slack = pairs.slack[i] + primal * pairs.slack_step[i]
        total += slack * (pairs.room[i] + dual * pairs.room_step[i])
    return total


@compiled
def move(pairs: Pairs, primal: float, dual: float) -> None:
    for i in range(len(pairs.slack)):
        pairs.slack[i] += primal * pairs.slack_step[i]
        pairs.room[i] += dual * pairs.room_step[i]


@compiled
def absolute_product(a: Numbers, b: Numbers) -> float:
    total = 0.0
    for i in range(len(a)):
        total += np.abs(a[i] * b[i])
    return total
