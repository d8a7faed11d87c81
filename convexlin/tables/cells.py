"""What the text of one cell means: a number, a date, a missing value or a word."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto

MISSING = frozenset(
    {"", "na", "n/a", "nan", "null", "<na>", "nat", "?", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Among words these are categories, such as the labels "+" and "-".
MISSING_NUMBER = MISSING | {"none", "-", "--", "—", ".", "..", "n.a.", "-nan", "missing"}
BOOLEANS = {"false": 0.0, "true": 1.0}

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\u200b\u200e\u200f\u2060\ufeff]")
_QUOTES_AND_DASHES = str.maketrans("−–‐’", "---'")
# Single quotes, and the two ways of telling a spreadsheet to leave a cell alone.
_WRAPPED = re.compile(r"""'([^']*)'|="([^"]*)"|'([-+=@.0-9][^']*)""")
_CURRENCY = "[$€£¥₹₩₽]"
_DECORATED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])? ?(?P<before>{_CURRENCY})? ?(?P<late_sign>-)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?P<exponent>[eE][+-]?[0-9]+|D[+-][0-9]+)?"
    rf" ?(?P<after>%|{_CURRENCY})?(?P<end_sign>-)?(?(open)\))"
)
# The last group has three digits; those before it have three, or two as in India.
_DIGITS = {
    decimal: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{group}' ])(?:[0-9]{{2,3}}(?P=gap))*[0-9]{{3}})"
        rf"(?:[{decimal}][0-9]*)?"
    )
    for decimal, group in (".,", ",.")
}
PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞)", re.IGNORECASE)

_TIME = r"(?P<time>[T ][0-9]{1,2}:[0-9]{2}[0-9:. APMapmZUTC+-]*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
YEAR_LAST = re.compile(
    r"(?![0-9]\.[0-9]+\.[0-9]{2}$|[0-9]+\.[0-9]\.[0-9]{2}$)"  # 1.2.10 is a version
    r"(?P<first>[0-9]{1,2})(?P<gap>[-/.])(?P<second>[0-9]{1,2})(?P=gap)"
    rf"(?P<year>[0-9]{{4}}|[0-9]{{2}}){_TIME}"
)
_OTHER_DATE = re.compile(
    r"(?:[0-9]{4}(?P<gap>[-/.])[0-9]{1,2}(?P=gap)[0-9]{1,2}"
    rf"|[0-9]{{1,2}}[ -]{_MONTH}[ -](?:[0-9]{{2}}){{1,2}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})"
    + _TIME,
    re.IGNORECASE,
)


class Kind(Enum):
    MISSING = auto()
    NUMBER = auto()
    DATE = auto()
    WORD = auto()


def clean(cell: object) -> str:
    """The text without what carries no meaning: spacing, width, split accents, wrapping quotes."""
    text = str(cell)
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", text).translate(_QUOTES_AND_DASHES)
        # NFKC would also turn 10² into 102.
        text = "".join(
            unicodedata.normalize("NFKC", char) if "\uff01" <= char <= "\uffee" else char
            for char in text
        )
        text = unicodedata.normalize("NFC", text)
    text = " ".join(text.split())
    if text.startswith(("'", '="')) and (wrapped := _WRAPPED.fullmatch(text)):
        return wrapped[wrapped.lastindex or 0].strip()
    return text


def fold(cell: object) -> str:
    """What two spellings of one name or category have in common."""
    text = clean(cell).casefold()
    return text.removesuffix(".") or text


def kind(text: str) -> Kind:
    """Classify cleaned text. A malformed number such as 1.2.3 still counts as a number."""
    if PLAIN_NUMBER.fullmatch(text):
        return Kind.NUMBER
    if text.casefold() in MISSING_NUMBER:
        return Kind.MISSING
    if YEAR_LAST.fullmatch(text) or _OTHER_DATE.fullmatch(text):
        return Kind.DATE
    return Kind.NUMBER if _DECORATED.fullmatch(text) or _INFINITY.fullmatch(text) else Kind.WORD


def parse_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The correctly rounded value of cleaned text and its unit (% or a currency), if it has one.

    >>> parse_number("(1.234,5 €)", ",")
    (-1234.5, '€')
    """
    if decimal == "." and PLAIN_NUMBER.fullmatch(text):
        return float(text), ""
    match = _DECORATED.fullmatch(text)
    if not match or not _DIGITS[decimal].fullmatch(match["digits"]):
        return None
    signs = [match[part] for part in ("open", "sign", "late_sign", "end_sign") if match[part]]
    if len(signs) > 1:
        return None
    digits = re.sub(f"[^0-9{decimal}]", "", match["digits"]).replace(",", ".")
    unit = (match["before"] or "") + (match["after"] or "")
    # Shifting the exponent keeps 7% exactly 0.07, which dividing by 100 need not.
    exponent = int((match["exponent"] or "e0")[1:]) - 2 * unit.count("%")
    value = float(f"{digits}e{exponent}")
    return (value if signs in ([], ["+"]) else -value), unit


def decimal_evidence(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """The decimal mark that most texts demand, and a text that either mark would suit.

    >>> decimal_evidence(["12", "1,250", "0,5"])
    (',', '1,250')
    """
    votes: Counter[str] = Counter()
    doubtful = None
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark in ".," if parse_number(text, mark)]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks:
                doubtful = doubtful or text
    return (votes.most_common(1)[0][0] if votes else None), doubtful
