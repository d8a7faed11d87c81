"""Duals of many problems, as students write them and rewritten or spoiled at random."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from duality.marking.homework import EXERCISES, answers

from convexlin._cvxpy.tree import replaced, summands
from convexlin.duality import check_dual
from convexlin.duality.marking.judge import Judge
from convexlin.duality.marking.problems.maximization import Maximization
from convexlin.duality.marking.problems.reference import Reference

# Nothing in these two ties the variable to a multiplier, or the constants to the data.
ONLY_AS_FUNCTIONS = {"in_the_null_space", "in_logarithms"}


@pytest.mark.parametrize(("name", "key"), answers("right"))
def test_a_right_dual_is_consistent(name, key):
    task = EXERCISES[name]
    primal, dual = task.primal, task.right[key]
    if key in ONLY_AS_FUNCTIONS:
        check = check_dual(primal, dual, data=task.draw)
    else:
        data = task.draw(np.random.default_rng(0))
        check = check_dual(primal(*data), dual(*data))
    assert check.verdict == "consistent"


@pytest.mark.parametrize(("name", "key"), answers("wrong"))
def test_a_slip_is_refuted_by_data_on_which_the_values_differ(name, key):
    task = EXERCISES[name]
    found = check_dual(task.primal, task.wrong[key], data=task.draw).counterexample
    optimum = task.primal(**found.data).solve(solver="CLARABEL")
    assert found.primal_value == pytest.approx(optimum, rel=1e-5, abs=1e-7)
    assert abs(found.dual_value) != pytest.approx(abs(optimum), rel=1e-4)


def plain(problem):
    """The gain and all constraints, in variables without attributes."""
    side = Maximization.of(problem)
    new = {id(v): cp.Variable(v.shape, symmetric=v.attributes["symmetric"]) for v in side.variables}
    rules = [*side.constraints, *(c for v in side.variables for c in v.domain)]
    return replaced(side.gain, new), [replaced(c, new) for c in rules]


def substituted(gain, rules, make):
    old = cp.Problem(cp.Maximize(gain), rules).variables()[0]
    new = {id(old): make(cp.Variable(old.shape, symmetric=old.attributes["symmetric"]))}
    return replaced(gain, new), [replaced(c, new) for c in rules]


def rescaled(gain, rules, rng):
    return substituted(gain, rules, lambda u: rng.choice([-3, -1, 0.25, 2]) * u)


def shifted(gain, rules, rng):
    return substituted(gain, rules, lambda u: u + rng.choice([-1, 0.5]))


def mixed(gain, rules, rng):
    def mix(u):
        return np.linalg.qr(rng.normal(size=(u.size, u.size)))[0] @ u if u.ndim == 1 else u

    return substituted(gain, rules, mix)


def epigraph(gain, rules, rng):
    t = cp.Variable()
    return t, [t <= gain, *rules]


def slacks(gain, rules, rng):
    def slack(c):
        is_plain = isinstance(c, cp.constraints.Inequality) and c.expr.is_affine()
        return c.expr + cp.Variable(c.shape, nonneg=True) == 0 if is_plain else c

    return gain, list(map(slack, rules))


def loosely_repeated(gain, rules, rng):
    return gain, rules + [c.expr <= 1 for c in rules if isinstance(c, cp.constraints.Inequality)]


def dropped(gain, rules, rng):
    return gain, [rules[k] for k in rng.permutation(len(rules))[1:]]


def term_doubled(gain, rules, rng):
    terms = list(summands(gain))
    sign, term = terms[rng.integers(len(terms))]
    return gain + sign * term, rules


def constant_added(gain, rules, rng):
    return gain + rng.choice([-1, 0.5]), rules


def relation_changed(gain, rules, rng):
    for k in rng.permutation(len(rules)):
        c = rules[k]
        if (
            isinstance(c, cp.constraints.Equality | cp.constraints.Inequality)
            and c.expr.is_affine()
        ):
            turned = c.expr >= 0 if isinstance(c, cp.constraints.Equality) else c.expr == 0
            return gain, [*rules[:k], turned, *rules[k + 1 :]]
    return gain, rules


def sign_imposed(gain, rules, rng):
    return gain, [*rules, cp.Problem(cp.Maximize(gain), rules).variables()[0] <= 0]


REWRITES = [rescaled, shifted, mixed, epigraph, slacks, loosely_repeated]
SPOILS = [dropped, term_doubled, constant_added, relation_changed, sign_imposed]


def altered(dual, steps, seed):
    def build(*data):
        rng, (gain, rules) = np.random.default_rng(seed), plain(dual(*data))
        for step in steps:
            gain, rules = step(gain, rules, rng)
        return cp.Problem(cp.Minimize(-gain) if seed % 2 else cp.Maximize(gain), rules)

    return build


def drawn(seed):
    """An exercise, a right answer, two rewrites and a spoil."""
    rng = np.random.default_rng(seed)
    name, key = answers("right")[rng.integers(len(answers("right")))]
    task = EXERCISES[name]
    return task, task.right[key], list(rng.permutation(REWRITES)[:2]), SPOILS[seed % len(SPOILS)]


def verdicts(task, dual, seed):
    """As functions, and as fixed problems."""
    data = task.draw(np.random.default_rng(seed))
    as_functions = check_dual(task.primal, dual, data=task.draw)
    return as_functions.verdict, check_dual(task.primal(*data), dual(*data)).verdict


def is_really_wrong(task, dual):
    """A spoil can be harmless, as when it drops a constraint that the others imply."""
    rng = np.random.default_rng(99)
    for data in (task.draw(rng) for _ in range(12)):
        try:
            with warnings.catch_warnings(action="error", category=UserWarning):
                values = [build(*data).solve(solver="CLARABEL") for build in (task.primal, dual)]
        except (cp.SolverError, UserWarning):  # as where only the edge of a log's domain is left
            continue
        if abs(values[1]) != pytest.approx(abs(values[0]), rel=1e-3, abs=1e-5):
            return True
    return False


@pytest.mark.parametrize("seed", range(8))
def test_a_rewritten_dual_is_not_refuted(seed):
    task, dual, rewrites, _ = drawn(seed)
    as_functions, as_problems = verdicts(task, altered(dual, rewrites, seed), seed)
    assert as_functions == "consistent"
    assert as_problems != "refuted"


@pytest.mark.parametrize("seed", range(100, 115))
def test_a_spoiled_dual_is_not_accepted(seed):
    task, dual, rewrites, spoil = drawn(seed)
    if not is_really_wrong(task, altered(dual, [spoil], seed)):
        spoil = constant_added
    as_functions, as_problems = verdicts(task, altered(dual, [spoil, *rewrites], seed), seed)
    assert as_functions == "refuted"
    assert as_problems != "consistent"


@pytest.mark.parametrize(
    ("name", "key", "position", "scale"),
    [
        ("least_norm", "quadratic_form", 0, 1e-6),
        ("constrained_lasso", "price_optimized_out", 1, 1e6),
        ("quadratic_program", "dorn", 1, 1e6),
        ("ball", "over_the_multiplier", 0, 1e-3),
        ("ball", "in_logarithms", 0, 1e6),
    ],
)
def test_a_solvers_error_on_badly_scaled_data_refutes_nothing(name, key, position, scale):
    task = EXERCISES[name]
    for seed in range(4):
        data = list(task.draw(np.random.default_rng(seed)))
        data[position] = scale * data[position]
        claim = Judge(Reference(task.primal(*data)), task.right[key](*data))
        assert claim.by_value().verdict != "refuted"


def test_constraints_that_leave_only_the_log_of_zero_are_not_accepted():
    task = EXERCISES["water_filling"]
    data = task.draw(np.random.default_rng(0))
    dual = altered(task.right["level_and_prices"], [sign_imposed], 0)
    check = check_dual(task.primal(*data), dual(*data))
    assert check.verdict == "refuted" or "log 0" in check.reasons[0]
