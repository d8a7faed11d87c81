"""The package's shape: what is private stays so, no imports go round, and the top stays small."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1] / "convexlin"
#: Underscored, but public by the convention of NamedTuple or of notebooks.
CONVENTIONS = {"_asdict", "_fields", "_replace", "_repr_html_", "_repr_latex_"}
#: Private to other libraries, which offer no public way to the same thing.
FOREIGN = {
    "convexlin._base.numba_cache": {"_cache"},
    "convexlin.distributed.predictions": {"_meta"},
    "convexlin.estimators.inputs": {"_param_validation"},
}
#: These read the errors of other libraries, which have nothing but their text.
READ_FOREIGN_ERRORS = {"convexlin.cli.failures.out_of_memory"}
ERROR_TEXT = r"(str|Message\.of)\((\w*error|warning)\)|\w*error\.args|\w+\.shortfall"
SEARCHES = {"startswith", "endswith", "replace", "find", "index", "split", "partition", "count"}
SEARCHES |= {"search", "match", "fullmatch", "sub", "subn", "findall", "finditer"}
#: The import contract's one exception. It imports `plots` when called, and nothing else.
UPWARDS = "convexlin._models.drawing"


@pytest.fixture(scope="module")
def modules():
    found = {}
    for path in ROOT.rglob("*.py"):
        name = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
        found[name.removesuffix(".__init__")] = path.read_text(encoding="utf-8")
    return found


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in CONVENTIONS


def is_own(owner):
    return ast.unparse(owner) in ("self", "cls", "super()")


def members(tree):
    """The names that a module's classes define, which the functions beside them may use."""
    found = set()
    for kind in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for node in kind.body:
            if isinstance(node, ast.FunctionDef):
                found.add(node.name)
            elif isinstance(node, ast.AnnAssign):
                found.add(ast.unparse(node.target))
            elif isinstance(node, ast.Assign):
                found.update(map(ast.unparse, node.targets))
        for node in ast.walk(kind):
            stored = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if stored and is_own(node.value):
                found.add(node.attr)
    return found


def trespasses(name, modules):
    """The private attributes and names of other modules that the module ``name`` uses."""
    tree = ast.parse(modules[name])
    allowed = members(tree) | FOREIGN.get(name, set())
    for node in ast.walk(tree):
        used = []
        if isinstance(node, ast.Attribute) and not is_own(node.value):
            used = [node.attr]
        elif isinstance(node, ast.ImportFrom):
            used = [a.name for a in node.names if f"{node.module}.{a.name}" not in modules]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr"):
            owner, attribute = node.args[:2]
            if isinstance(attribute, ast.Constant) and not is_own(owner):
                used = [attribute.value]
        for each in used:
            if is_private(each) and each not in allowed:
                yield f"{name}:{node.lineno} {each}"


def cycle(modules):
    """Modules that import each other, at any depth and under any condition. None if none do."""
    imports = {name: set() for name in modules}
    for name, source in modules.items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                imports[name].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{name} has a relative import, which is not followed"
                for inner in (f"{node.module}.{alias.name}" for alias in node.names):
                    imports[name].add(inner if inner in modules else node.module)
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def is_message(node, names):
    """Whether an expression holds the text of an error or a warning."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Call | ast.Attribute | ast.Name):
            text = ast.unparse(inner)
            if text in names or re.fullmatch(ERROR_TEXT, text):
                return True
    return False


def searched_messages(name, source):
    """The functions that look for words in a message, or reword its plain text."""
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    for function in functions:
        names, searched = {"message"}, []
        for node in ast.walk(function):
            if isinstance(node, ast.Assign) and is_message(node.value, names):
                names.update(map(ast.unparse, node.targets))
            elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
                searched += node.comparators
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                rewords_text = node.func.attr == "reworded" and ast.unparse(node.args[0]) == "str"
                if node.func.attr in SEARCHES or rewords_text:
                    searched += [node.func.value, *node.args]
        if any(is_message(node, names) for node in searched):
            yield f"{name}.{function.name}"


def test_nothing_matches_on_our_own_messages(modules):
    found = {each for name, source in modules.items() for each in searched_messages(name, source)}
    assert found == READ_FOREIGN_ERRORS


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("return 'tol' in str(error)", 1),
        ("return re.sub('a', 'b', str(error))", 1),
        ("text = error.args[0]; return text.startswith('Row')", 1),
        ("return Message.of(error).reworded(str, with_flags)", 1),
        ("return Message.of(error).reworded(Option, flag)", 0),
        ("return error.argument in ('X', 'y')", 0),
    ],
)
def test_a_search_of_a_message_is_caught(body, count):
    assert len(list(searched_messages("sample", f"def f(error): {body}"))) == count


def test_an_errors_field_is_named_only_by_reference(modules):
    named = [name for name, source in modules.items() if "this error's `" in source.lower()]
    assert named == ["convexlin._base.messages"]


def test_no_module_uses_what_is_private_to_another(modules):
    outside = [name for name in modules if not name.startswith("convexlin._cvxpy")]
    assert len(outside) > 200
    assert [found for name in outside for found in trespasses(name, modules)] == []


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("def f(model): return model._declaration.rows", 1),
        ("class A:\n def f(self): self.model._data = 1", 1),
        ("def f(model): return getattr(model, '_data', None)", 1),
        ("from other import _helper", 1),
        ("class A:\n _data: int\ndef data_of(a): return a._data", 0),
        ("class A(B):\n def f(self, block): return self._data, block._replace(c=1)", 0),
    ],
)
def test_a_private_access_is_caught(source, count):
    assert len(list(trespasses("sample", {"sample": source}))) == count


def test_no_imports_go_round(modules):
    assert cycle(modules | {UPWARDS: ""}) is None


@pytest.mark.parametrize(
    "back", ["import p.a", "def f():\n from p import a", "if TYPE_CHECKING:\n from p.a import A"]
)
def test_a_cycle_is_caught(back):
    modules = {"p": "", "p.a": "from p.b import B", "p.b": ""}
    assert cycle(modules) is None
    assert set(cycle(modules | {"p.b": back})) == {"p.a", "p.b"}


def test_the_top_of_the_package_stays_small():
    assert 0 < len(list(ROOT.glob("*/__init__.py"))) <= 19
    assert 0 < len(list(ROOT.glob("*.py"))) <= 4
