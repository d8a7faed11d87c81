"""Users' text, written so that it stays text and pdflatex and MathJax can both print it."""

from __future__ import annotations

import re
import unicodedata
from itertools import groupby

from convexlin._base.display import printable
from convexlin.duality.typesetting.notation import Notation

_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK_LETTERS = dict(zip(_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", strict=True))

# Greek letters that look like Latin ones have no command, and some have a second shape.
_OTHER_GREEK = {
    **{
        char: rf"\mathrm{{{twin}}}"
        for char, twin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)
    },
    **{"ο": r"\mathrm{o}", "Υ": r"\Upsilon", "ς": r"\varsigma", "ϑ": r"\vartheta", "ϱ": r"\varrho"},
    **{"ε": r"\varepsilon", "ϵ": r"\epsilon", "ϕ": r"\phi", "µ": r"\mu"},
}
# MathJax reads no macros inside \text{}, so special characters are set outside it, as mathematics.
COMMANDS = (
    {letter: rf"\{name}" for name, letter in GREEK_LETTERS.items()}
    | _OTHER_GREEK
    | {char: rf"\{char}" for char in "_&%#${}"}
    | {char: char for char in "<>|"}
    | {"\\": r"\backslash", "^": r"\hat{\ }", "~": r"\sim", '"': "''", "`": "'", "′": "'"}
    | {"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "∈": r"\in", "∞": r"\infty", "−": "-", "‖": r"\Vert"}
    | {"∘": r"\circ", "·": r"\cdot", "×": r"\times", "→": r"\to", "∂": r"\partial", "∇": r"\nabla"}
    | {"ᵀ": r"{}^\top", "⪰": r"\succeq", "⪯": r"\preceq", "≈": r"\approx", "⊗": r"\otimes"}
    | {"ℓ": r"\ell", "ℝ": r"\mathbb{R}", "𝟏": r"\mathbf{1}", "√": r"\surd"}
    | {"∑": r"\Sigma", "∆": r"\Delta"}
)
_ACCENTS = {
    unicodedata.lookup(f"COMBINING {name}"): rf"\{command}"
    for name, command in {
        "CIRCUMFLEX ACCENT": "hat",
        "TILDE": "tilde",
        "MACRON": "bar",
        "OVERLINE": "bar",
        "DOT ABOVE": "dot",
        "DIAERESIS": "ddot",
        "ACUTE ACCENT": "acute",
        "GRAVE ACCENT": "grave",
        "CARON": "check",
        "BREVE": "breve",
        "RIGHT ARROW ABOVE": "vec",
    }.items()
}
_SCRIPTS = {"<sub>": "_", "<super>": "^"}
#: pdflatex reads the accented letters of Europe's Latin alphabets, which end here.
_LAST_LATIN = "ſ"
_WITH_ACCENTS = re.compile(f".[{''.join(_ACCENTS)}]*")


def plain_text(notation: Notation, text: str) -> str:
    """Code that shows ``text`` as it is, and that no terminal, TeX or browser will obey."""
    text = printable(unicodedata.normalize("NFC", text))
    if not notation.latex:
        return text
    runs = groupby(_WITH_ACCENTS.findall(text), lambda char: _command(char) is not None)
    return "".join(
        "".join(f"{{{_command(char)}}}" for char in run) if special else _words("".join(run))
        for special, run in runs
    )


def _words(text: str) -> str:
    """TeX would join two hyphens into a dash."""
    return "".join(rf"\text{{{part}}}" for part in re.split("(?<=-)(?=-)", text))


def _command(char: str) -> str | None:
    """A character with its accents as mathematics, or None if it is left to the text."""
    if char in COMMANDS:
        return COMMANDS[char]
    kind = unicodedata.decomposition(char[0]).partition(" ")[0]
    base = unicodedata.normalize("NFKD", char)
    if kind in _SCRIPTS and (base.isascii() or base in COMMANDS):
        return f"{{}}{_SCRIPTS[kind]}{{{COMMANDS.get(base, base)}}}"
    letter, *accents = list(unicodedata.normalize("NFD", char))
    is_known = (letter.isascii() or letter in COMMANDS) and set(accents) <= _ACCENTS.keys()
    if not (accents and is_known and max(char) > _LAST_LATIN):
        return None
    code = COMMANDS.get(letter) or _words(letter)
    for accent in accents:
        code = f"{_ACCENTS[accent]}{{{code}}}"
    return code
