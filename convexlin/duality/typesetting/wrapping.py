"""Long LaTeX formulas in several lines, since TeX does not break a displayed formula by itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

#: About this many symbols fit beside the word "minimize" on a page of LaTeX's article class.
_LINE_LENGTH = 52
#: So little, such as the L of a Lagrangian, is not left on a line of its own.
_SHORTEST = 5
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.| [-+=] |.")
_OPENING = {"(", "[", r"\{", r"\lVert", r"\lvert", r"\lceil", r"\lfloor", r"\begin"}
_CLOSING = {")", "]", r"\}", r"\rVert", r"\rvert", r"\rceil", r"\rfloor", r"\end"}
_UNPRINTED = {*"{}^_ ", r"\left", r"\right", r"\frac", r"\text", r"\operatorname", r"\mathbb"}
_BREAKS = {" + ", " - ", " = "}


def wrapped(code: str) -> list[str]:
    """The lines of a formula. Each but the first is indented, and starts with +, − or =."""
    lines = [""]
    for term in _terms(code):
        if _length(lines[-1]) > _SHORTEST and _length(lines[-1] + term) > _LINE_LENGTH:
            # After the empty group, TeX spaces a sign as that of a sum.
            lines.append(r"\quad {}")
        lines[-1] += term
    return lines


def _terms(code: str) -> Iterator[str]:
    """The formula, cut before each sign that is outside all brackets."""
    # A bracket in a user's name need not be closed, so those within braces are not counted.
    start = braces = brackets = 0
    for match in _TOKEN.finditer(code):
        token = match[0]
        if token in ("{", "}"):
            braces += 1 if token == "{" else -1
        elif not braces:
            brackets += (token in _OPENING) - (token in _CLOSING)
            if token in _BREAKS and not brackets:
                yield code[start : match.start()]
                start = match.start()
    yield code[start:]


def _length(code: str) -> int:
    """Roughly how many symbols wide it is printed. A sign with its spaces counts as two."""
    tokens = (token for token in _TOKEN.findall(code) if token not in _UNPRINTED)
    return sum(2 if token in _BREAKS else 1 for token in tokens)
