"""A cache of compiled loops that cannot be written or read costs time, and never the answer."""

import errno
import os
import runpy
import sys
from pathlib import Path
from types import ModuleType

import pytest
from numba.core import caching

import convexlin

SOURCE = """
from convexlin._base.compiling import compiled

@compiled
def inner(x):
    return x * {factor}

@compiled
def outer(x):
    return inner(x) + {factor}
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Defines the loops anew, as a fresh process would."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "cached_loops", ModuleType("cached_loops"))
    path = tmp_path / "cached_loops.py"

    def start(factor=None):
        if factor:
            path.write_text(SOURCE.format(factor=factor), encoding="utf-8")
        return runpy.run_path(str(path), run_name="cached_loops")["outer"]

    return start


def refuse(monkeypatch, code, suffix=""):
    def replace(source, target, real=os.replace):
        if str(target).endswith(suffix):
            raise OSError(code, os.strerror(code))
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)


def assert_cached(start, answer):
    loop = start()
    assert loop(3) == answer
    assert sum(loop.dispatcher.stats.cache_hits.values()) == 1


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_cache_that_cannot_be_written(start, code, monkeypatch):
    with monkeypatch.context() as patch:
        refuse(patch, code)
        assert start(2)(3) == 8
    assert start()(3) == 8
    assert_cached(start, 8)


def test_no_folder_for_a_cache(start, monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert start(2)(3) == 8


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file_is_replaced(start, suffix, share, tmp_path):
    start(2)(3)
    files = list(tmp_path.rglob(f"*{suffix}"))
    assert len(files) == 2
    for file in files:
        os.truncate(file, int(share * file.stat().st_size))
    assert start()(3) == 8
    assert_cached(start, 8)


def test_a_half_written_cache_does_not_bring_back_older_code(start, monkeypatch):
    assert start(2)(3) == 8
    with monkeypatch.context() as patch:
        refuse(patch, errno.ENOSPC, ".nbc")
        assert start(10)(3) == 40
    assert start()(3) == 40


def test_every_loop_is_compiled_this_way():
    files = Path(convexlin.__file__).parent.rglob("*.py")
    sources = {file.name: file.read_text(encoding="utf-8") for file in files}
    users = [name for name, text in sources.items() if "import numba" in text or "njit" in text]
    assert users == ["numba_cache.py"]
