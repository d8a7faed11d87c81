"""Dense factorizations that the array API standard leaves out."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module

import array_api_compat as compat
import numpy as np
from scipy.linalg import blas, lapack

from convexlin._base.arrays import threads
from convexlin._base.arrays.backend import Array, namespace
from convexlin._base.arrays.place import Place


def positive_solver(
    matrix: Array, *, overwrite: bool = False, size: Array | None = None
) -> Callable[[Array], Array]:
    """v ↦ matrix⁻¹ v for a positive semidefinite matrix, with as little ridge as lets it factor.

    A float32 matrix is factored in float32, and still takes and gives vectors in float64. With a
    NumPy matrix in float64, v may have several columns. ``size`` is that of the diagonal's terms,
    if they have cancelled.
    """
    place = Place.of(matrix)
    xp = place.xp
    diagonal = xp.linalg.diagonal(matrix) if size is None else size
    scale = 1 / xp.sqrt(xp.where(diagonal > 0, diagonal, xp.ones_like(diagonal)))
    balanced = matrix if overwrite else xp.asarray(matrix, copy=True)
    balanced *= scale[:, None]
    balanced *= scale
    single = matrix.dtype == np.float32 if place.is_host else False
    # Products of tinier entries would be subnormal, and 100 times slower.
    balanced += 1e-12 if single else 1e-30
    for ridge in (1e-15, 1e-13, 1e-11, 1e-8, 1e-5, 1e-2):
        balanced = add_diagonal(balanced, ridge)
        if (factor := _cholesky(balanced)) is not None:
            solve = _single_substitution(factor) if single else _substitution(factor)
            return lambda v: scaled_rows(scale, solve(scaled_rows(scale, v)))
    return lambda v: scaled_rows(scale * scale, v)


def scaled_rows(factors: Array, v: Array) -> Array:
    """Of a vector or a matrix."""
    return factors * v if v.ndim == 1 else factors[:, None] * v


def add_diagonal(matrix: Array, diagonal: Array | float) -> Array:
    """matrix + diag(diagonal). A NumPy matrix is overwritten."""
    place = Place.of(matrix)
    if place.is_host:
        np.einsum("ii->i", matrix)[:] += diagonal
        return matrix
    return matrix + place.eye(matrix.shape[0]) * diagonal


def _cholesky(matrix: Array) -> Array | None:
    xp = namespace(matrix)
    # Up to 1500 rows more threads gain nothing. From 2500, NumPy's copies cost more than SciPy's
    # own threads do by fighting NumPy's.
    if xp is np and (matrix.dtype == np.float32 or not 1500 < len(matrix) < 2500):
        potrf = lapack.spotrf if matrix.dtype == np.float32 else lapack.dpotrf
        with threads.calm_blas(64 < len(matrix) <= 1500):
            factor, failed = potrf(matrix.T, lower=True, clean=False)
        return None if failed or not np.isfinite(factor.diagonal()).all() else factor
    if compat.is_torch_array(matrix):  # one wait for the device, where cholesky would take two
        factor, failed = import_module("torch").linalg.cholesky_ex(matrix)
        return factor if (failed == 0) & xp.all(xp.isfinite(factor.diagonal())) else None
    try:
        factor = xp.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    diagonal = xp.linalg.diagonal(factor)  # CuPy and JAX do not raise, and leave any values here
    return factor if xp.all(xp.isfinite(diagonal) & (diagonal > 0)) else None


def _substitution(factor: Array) -> Callable[[Array], Array]:
    if isinstance(factor, np.ndarray):
        return partial(_host_substitution, factor)
    if compat.is_torch_array(factor):
        solve = import_module("torch").linalg.solve_triangular
        return lambda v: solve(factor.T, solve(factor, v[:, None], upper=False), upper=True)[:, 0]
    inverse = namespace(factor).linalg.inv(factor)
    return lambda v: (inverse @ v) @ inverse


def _host_substitution(factor: np.ndarray, v: np.ndarray) -> np.ndarray:
    stored, lower = (factor, 1) if factor.flags.f_contiguous else (factor.T, 0)
    if v.ndim == 2:
        return lapack.dpotrs(stored, v, lower=lower)[0]
    # SciPy's BLAS has its own threads, which fight NumPy's; trsv starts none.
    half = blas.dtrsv(stored, v, lower=lower, trans=1 - lower)
    return blas.dtrsv(stored, half, lower=lower, trans=lower)


def _single_substitution(factor: np.ndarray) -> Callable[[Array], Array]:
    def solve(v: np.ndarray) -> np.ndarray:
        unit = np.abs(v).max() or np.float64(1.0)
        half = blas.strsv(factor, (v / unit).astype(np.float32), lower=1)
        return unit * blas.strsv(factor, half, lower=1, trans=1)

    return solve


def triangle(matrix: Array) -> Array:
    """R of a QR factorization."""
    xp = namespace(matrix)
    return np.linalg.qr(matrix, mode="r") if xp is np else xp.linalg.qr(matrix)[1]


def merge_triangles(first: Array, second: Array) -> Array:
    """R of two stacked matrices, from the R of each: the step of a tall-skinny QR."""
    return triangle(namespace(first).concat([first, second]))
