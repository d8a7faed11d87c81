"""Users' names as mathematics: Greek letters, subscripts and primes."""

from __future__ import annotations

import re

from convexlin.duality.typesetting.escaping import COMMANDS, GREEK_LETTERS, plain_text
from convexlin.duality.typesetting.notation import Formula, Level, Notation

_GREEK = GREEK_LETTERS | {"lam": "λ", "lamb": "λ", "lambd": "λ", "lmbda": "λ", "eps": "ε"}
_GREEK |= {"µ": "μ", "ϕ": "φ"}  # other code points, which TeX prints alike

_NAME = re.compile(r"([^\W\d_]+)(?:_?([0-9]+)|_(\w+)|_)?('*)")


def symbol(notation: Notation, name: str) -> Formula:
    """``alpha`` as α, ``x1`` as x₁, ``mu_margin`` with a subscript, and any other name as text."""
    match = _NAME.fullmatch(name)
    letter = _letter(notation, match[1]) if match else None
    if not match or not letter:
        word = Formula(plain_text(notation, name), joint="·")
        # A name such as "a + b" or "2" must not pass for arithmetic.
        return word if name.rstrip("'").isidentifier() else notation.fenced(word, "[", "]")
    _, digits, suffix, primes = match.groups()
    formula = Formula(letter)
    if suffix:
        formula = notation.lowered(
            formula, _letter(notation, suffix) or plain_text(notation, suffix)
        )
    elif digits:
        formula = notation.lowered(formula, digits)
    if not primes:
        return formula
    marks = notation.pick("′", "'") * len(primes)
    return Formula(notation.pick(f"{formula}{marks}", f"{{{formula}{marks}}}"), Level.LOWERED)


def appearance(name: str) -> str:
    """What a reader sees: ``lam`` and ``lambda`` are one symbol."""
    return symbol(Notation(latex=False), name).code


def _letter(notation: Notation, name: str) -> str | None:
    char = _GREEK.get(name, name)
    if char in GREEK_LETTERS.values():
        return notation.pick(char, COMMANDS[char])
    return char if len(char) == 1 and char.isascii() and char.isalpha() else None
