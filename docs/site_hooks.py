"""What the site needs beyond plain Markdown: the example scripts, and doctests shown as code."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from griffe import Extension
from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent


def on_files(files: Any, config: Any) -> Any:
    for script in (ROOT / "examples").rglob("*.py"):
        name = script.relative_to(ROOT).as_posix()
        included = File.generated(config, f"{name}.txt", abs_src_path=str(script))
        files.append(included)
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Links that leave docs/ for a script lead to its copy, which a browser shows as text."""
    return re.sub(r"\]\(((?:\.\./)*)\.\./(examples/[^)]+\.py)\)", r"](\1\2.txt)", markdown)


class FenceDoctests(Extension):
    """Markdown would read >>> as three nested quotations."""

    def on_instance(self, *, obj: Any, **_: Any) -> None:
        if obj.docstring:
            doctest = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)
            obj.docstring.value = doctest.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
