"""Read a file for training: choose each column's role, and fit the encoding."""

from __future__ import annotations

import re

import numpy as np

from convexlin.errors import InputError
from convexlin.tables.cells import fold
from convexlin.tables.columns import Labels, as_labels, as_numbers, holds_numbers
from convexlin.tables.dataset import Dataset, build_dataset, complete_columns, complete_sparse
from convexlin.tables.encoding import Column, Encoding, Matrix, apply_scaling, assemble, fit_scaling
from convexlin.tables.formats import load
from convexlin.tables.libsvm import SparseRows
from convexlin.tables.options import ReadOptions
from convexlin.tables.source import Source
from convexlin.tables.table import Table, cell_error, counted, listing

_TARGET_NAMES = ("target", "label", "labels", "class", "outcome", "response", "y")
_WEIGHT_NAMES = ("sample_weight", "sample_weights", "sample weight")
_QUANTITY = re.compile(r"\D{0,4}[0-9][0-9.,: ]*\D{0,8}")
#: With fewer categories than this, a text column is taken at face value.
_FEW = 20


def read_dataset(source: Source, options: ReadOptions | None = None) -> Dataset:
    """Read a training set from a path, an open file, or ``"-"`` for standard input.

    The format is told from the content. Whatever is malformed or ambiguous raises an
    `InputError` that names the row, the column and the flag that settles it.

    >>> import io
    >>> data = read_dataset(io.StringIO("Area;Sold\\n71,5;yes\\n104,25;no"))
    >>> data.X.tolist(), data.y.tolist()
    ([[71.5], [104.25]], ['yes', 'no'])
    """
    options = options or ReadOptions()
    content = load(source, options)
    if isinstance(content, SparseRows):
        return _from_sparse(content, options)
    return _from_table(content, options)


def _from_sparse(content: SparseRows, options: ReadOptions) -> Dataset:
    y, notes = content.y, content.notes
    if y is None or not content.X.nnz:
        raise InputError(
            "Training needs rows of the form 'label index:value ...', with both parts."
        )
    base = options.index_base
    if base is None:
        base = 0 if content.uses_zero else 1
        notes.append(f"Feature indices start at {base} (--index-base changes that).")
    X = content.features(base)
    keep = complete_sparse(X, y, content.rows, base, options, notes)
    if not keep.all():
        X, y = X[keep], y[keep]
    X, encoding = _standardized(X, Encoding(X.shape[1], index_base=base), options, notes)
    return build_dataset(X, y, None, content.rows, keep, encoding, "LIBSVM", notes)


def _from_table(table: Table, options: ReadOptions) -> Dataset:
    notes, rows = table.notes, table.frame.index.to_numpy()
    if not table.named:
        notes.append("The columns have no names, so they go by number.")
    categorical = set(table.find_all(options.categorical, "--categorical"))
    numeric = set(table.find_all(options.numeric, "--numeric"))
    if both := sorted(categorical & numeric):
        raise InputError(f"Column {both[0]!r} cannot be both --categorical and --numeric.")
    features, target, weights = _roles(table, options, categorical | numeric)

    values: dict[str, np.ndarray] = {}
    spellings: dict[str, list[str]] = {}
    for name in [*features, target, *([weights] if weights else [])]:
        text = name in categorical or not holds_numbers(table.frame[name])
        if name in numeric or name == weights or not (text or _is_true_false(table, name, target)):
            values[name] = as_numbers(table, name, options)
            continue
        labels = as_labels(table, name, name in categorical)
        if name in categorical or _is_categorical(table, name, labels, name == target):
            values[name], spellings[name] = labels.codes, labels.spellings
    for name in features:
        if name in values and not spellings.get(name, name in spellings or _any(values[name])):
            notes.append(f"Left out column {name!r}, which is empty.")
            del values[name]
    features = [name for name in features if name in values]
    if not features:
        reasons = "".join(f"{note} " for note in notes if note.startswith("Left out"))
        raise InputError(
            f"No column is left as a feature beside the target {target!r}; the file has "
            f"{listing(table.names)}. {reasons}Check --delimiter and --ignore."
        )

    keep = complete_columns(values, rows, options, notes)
    if not keep.all():
        values = {name: value[keep] for name, value in values.items()}
    columns = {}
    for name in [*features, target]:
        categories = None
        if name in spellings:
            present, values[name] = np.unique(values[name], return_inverse=True)
            categories = tuple(spellings[name][code] for code in present)
        columns[name] = Column(name, categories, name in categorical)
    inputs = tuple(columns[name] for name in features)
    if one_hot := [column for column in inputs if column.categories]:
        names, width = [column.name for column in one_hot], sum(column.width for column in one_hot)
        notes.append(f"One-hot encoded {listing(names)} as {counted(width, 'feature')}.")
    if weights and values[weights].min() < 0:
        row = rows[keep][np.argmax(values[weights] < 0)]
        raise cell_error(row, weights, "the weight is negative. Weights must be 0 or more.")

    if _ends_in_sums([value for value in values.values() if value.dtype.kind == "f"]):
        last = rows[keep][-1]
        notes.append(
            f"Row {last} is the sum of the others; if it is a total, pass --drop-rows {last}."
        )

    X = assemble(inputs, [values[name] for name in features])
    encoding = Encoding(X.shape[1], inputs, columns[target], tuple(table.names), table.named)
    X, encoding = _standardized(X, encoding, options, notes)
    classes = columns[target].categories
    y = np.array(classes)[values[target]] if classes else np.array(values[target])
    sample_weight = np.array(values[weights]) if weights else None
    return build_dataset(X, y, sample_weight, rows, keep, encoding, table.format, notes)


def _ends_in_sums(columns: list[np.ndarray]) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        sums = sum(len(x) > 3 and abs(x[:-1].sum() - x[-1]) < 1e-9 * abs(x[-1]) for x in columns)
    return sums > max(1, len(columns) / 2)


def _any(numbers: np.ndarray) -> bool:
    return not np.isnan(numbers).all()


def _is_true_false(table: Table, name: str, target: str) -> bool:
    """True and false are 1 and 0 in a feature, but a target keeps them as its labels."""
    first = table.frame[name].dropna().head(1).tolist() if name == target else []
    return any(fold(cell) in ("true", "false") for cell in first)


def _roles(table: Table, options: ReadOptions, kept: set[str]) -> tuple[list[str], str, str | None]:
    """The features, the target and the weights."""
    ignored = set(table.find_all(options.ignore, "--ignore"))
    target = None if options.target is None else table.find(options.target, "--target")
    weights = None if options.weights is None else table.find(options.weights, "--weights")
    if clash := ignored & {target, weights} or (target == weights and {target} - {None}):
        raise InputError(
            f"Column {clash.pop()!r} can be only one of --target, --weights, --ignore."
        )
    free = [name for name in table.names if name not in {*ignored, target, weights}]
    for name in [name for name in free if name not in kept]:
        if weights is None and fold(name) in _WEIGHT_NAMES:
            weights = name
            table.notes.append(f"Column {name!r} holds the weights (--numeric makes it a feature).")
            free.remove(name)
        elif table.is_row_index(name):
            table.notes.append(f"Left out {name!r}, which is a row index (--numeric keeps it).")
            free.remove(name)
    if target is None:
        if not free:
            raise InputError("No column is left for the target. Name one with --target.")
        target = evident_target(free)
        reason = "its name" if target else "being the last column"
        target = target or free[-1]
        table.notes.append(f"Took {target!r} as the target for {reason} (--target changes that).")
        free.remove(target)
    for name in free:
        if weights is None and name not in kept and fold(name) in ("weight", "weights"):
            table.notes.append(f"Column {name!r} is a feature; --weights would weight rows by it.")
    return free, target, weights


def evident_target(names: list[str]) -> str | None:
    """The column whose name says that it is the target, if there is one."""
    folded = [fold(name) for name in names]
    if folded[-1] in _TARGET_NAMES[:-1]:
        return names[-1]
    for word in _TARGET_NAMES:
        if word in folded:
            position = folded.index(word)
            rest = set(folded[position + 1 :]) - {"weight", "weights"}
            if word == "y" and "x" in folded[:position] and rest:
                return None  # a coordinate
            return names[position]
    return None


def _is_categorical(table: Table, name: str, labels: Labels, is_target: bool) -> bool:
    """Whether text holds categories, as opposed to a remark, identifiers, or amounts with units."""
    count, spellings = len(labels.spellings), labels.spellings
    if count == 1 and not is_target and labels.codes.min() == 0:
        table.notes.append(f"Left out {name!r}, whose text never changes (--categorical keeps it).")
        return False
    if count <= _FEW:
        return True
    sample = spellings[:: count // 200 + 1]
    amounts = [text for text in sample if _QUANTITY.fullmatch(text)]
    # Codes such as A17 have letters in front and nothing else; 17 kg and EUR 17.50 are amounts.
    if sum(not re.fullmatch(r"\D+[0-9]+", text) for text in amounts) > 0.9 * len(sample):
        row = table.frame.index[np.argmax(labels.codes == spellings.index(amounts[0]))]
        raise cell_error(
            row,
            name,
            f"{amounts[0]!r} is not a plain number, yet the column's {count:,} values look like "
            "amounts. Write them as numbers, or pass --categorical or --ignore with its name.",
        )
    if is_target or count < 0.9 * np.count_nonzero(labels.codes >= 0):
        return True
    table.notes.append(
        f"Left out {name!r}, whose text differs in almost every row (--categorical keeps it)."
    )
    return False


def _standardized(
    X: Matrix, encoding: Encoding, options: ReadOptions, notes: list[str]
) -> tuple[Matrix, Encoding]:
    if not options.standardize:
        return X, encoding
    encoding = fit_scaling(encoding, X)
    if encoding.center is None:
        notes.append("Scaled the numbers to variance 1; centring would fill the sparse matrix.")
    else:
        notes.append("Standardized the numbers to mean 0 and variance 1.")
    return apply_scaling(encoding, X), encoding
