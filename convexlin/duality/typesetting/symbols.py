"""Users' names and labels as mathematics: Greek letters, subscripts, and text that stays text."""

from __future__ import annotations

import re
import unicodedata
from itertools import groupby

from convexlin._base.display import printable
from convexlin.duality.typesetting.notation import Formula, Level, Notation

_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_LETTERS = dict(zip(_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", strict=True))
_GREEK = _LETTERS | {"lam": "λ", "lamb": "λ", "lambd": "λ", "lmbda": "λ", "eps": "ε"}
_GREEK |= {"µ": "μ", "ϕ": "φ"}  # other code points, which TeX prints alike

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
_COMMANDS = (
    {letter: rf"\{name}" for name, letter in _LETTERS.items()}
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
_NAME = re.compile(r"([^\W\d_]+)(?:_?([0-9]+)|_(\w+)|_)?('*)")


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
    if char in _COMMANDS:
        return _COMMANDS[char]
    kind, base = (
        unicodedata.decomposition(char[0]).partition(" ")[0],
        unicodedata.normalize("NFKD", char),
    )
    if kind in _SCRIPTS and (base.isascii() or base in _COMMANDS):
        return f"{{}}{_SCRIPTS[kind]}{{{_COMMANDS.get(base, base)}}}"
    letter, *accents = list(unicodedata.normalize("NFD", char))
    is_known = (letter.isascii() or letter in _COMMANDS) and set(accents) <= _ACCENTS.keys()
    if not (accents and is_known and max(char) > _LAST_LATIN):
        return None
    code = _COMMANDS.get(letter) or _words(letter)
    for accent in accents:
        code = f"{_ACCENTS[accent]}{{{code}}}"
    return code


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
    if char in _LETTERS.values():
        return notation.pick(char, _COMMANDS[char])
    return char if len(char) == 1 and char.isascii() and char.isalpha() else None
