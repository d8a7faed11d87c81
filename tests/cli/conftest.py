import pytest
from cli.cli_runs import LINE, NUMBERS, XOR


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test works in a folder of its own, which holds three small files."""
    for name, text in {"line.csv": LINE, "numbers.csv": NUMBERS, "xor.csv": XOR}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path
