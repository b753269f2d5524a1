"""The boundaries between subpackages, checked on the source. A top-level module counts as one."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

import apriori_numba as an

PACKAGE = Path(an.__file__).parent
TREES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}
PROTOCOL_METHODS = {
    *(name for cls in (object, int, list, dict, type, property) for name in dir(cls)),
    *("__enter__", "__exit__", "__next__", "__getattr__", "__post_init__", "__setstate__"),
    *("__copy__", "__deepcopy__", "__array__", "__arrow_c_stream__", "__sklearn_tags__"),
    "__sklearn_is_fitted__",
}
"""The special methods that Python, NumPy, Arrow or scikit-learn call."""


def is_private(name):
    """Names such as `__len__` and `_repr_html_` belong to protocols, and are not private."""
    return name.startswith("_") and not name.endswith("_")


def iter_defined_attributes(tree):
    """Yield the names that classes declare in their bodies, or that methods set on `self`."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name
            case ast.ClassDef(body=body):
                for statement in body:
                    match statement:
                        case (
                            ast.FunctionDef(name)
                            | ast.AnnAssign(ast.Name(name))
                            | ast.Assign([ast.Name(name)])
                        ):
                            yield name


def iter_used_names(tree, path):
    """Yield the attributes that a module accesses, and its imports from other subpackages."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name):
                yield node.lineno, name, False
            case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(name), *_]):
                yield node.lineno, name, False
            case ast.ImportFrom(names=names, level=level) if level >= len(path.parts):
                yield from ((node.lineno, alias.name, True) for alias in names)


def find_private_accesses(trees):
    """List the uses of a private name that only other subpackages define."""
    owners = defaultdict(set)
    for path, tree in trees.items():
        functions = (node.name for node in tree.body if isinstance(node, ast.FunctionDef))
        for name in (*iter_defined_attributes(tree), *functions):
            owners[name].add(path.parts[0])
    return sorted(
        f"{path.as_posix()}:{line} {name}"
        for path, tree in trees.items()
        for line, name, is_imported in iter_used_names(tree, path)
        if is_private(name)
        if is_imported or (owners[name] and path.parts[0] not in owners[name])
    )


def find_custom_dunders(tree):
    """List the methods that are named like special methods, but belong to no protocol."""
    names = (node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    dunders = {name for name in names if name.startswith("__") and name.endswith("__")}
    return sorted(dunders - PROTOCOL_METHODS)


def find_imports(tree, modules):
    """List the imports of `modules`, of their submodules or of their members."""
    names = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                names += (alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases):
                names += (f"{module or ''}.{alias.name}" for alias in aliases)
    return [name for name in names if any(f".{module}." in f".{name}." for module in modules)]


def test_private_names_stay_in_their_subpackage():
    assert find_private_accesses(TREES) == []


def test_no_custom_dunder_method_is_defined():
    dunders = {path.as_posix(): find_custom_dunders(tree) for path, tree in TREES.items()}
    assert {path: names for path, names in dunders.items() if names} == {}


@pytest.mark.parametrize(
    ("subpackage", "modules"),
    [
        ("kernels", ["numba", "llvmlite", "kernels.jit"]),
        ("cli", ["click"]),
    ],
)
def test_modules_are_imported_by_one_subpackage(subpackage, modules):
    imports = {
        path.as_posix(): find_imports(tree, modules)
        for path, tree in TREES.items()
        if path.parts[0] != subpackage
    }
    assert {path: names for path, names in imports.items() if names} == {}


def test_public_class_names_are_unique():
    paths_by_name = defaultdict(list)
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef) and not is_private(node.name):
                paths_by_name[node.name].append(path.as_posix())
    assert {name: paths for name, paths in paths_by_name.items() if len(paths) > 1} == {}


def test_checks_detect_violations():
    accesses = "x._own, x._of_a_library, x.__len__\ngetattr(x, '_own')\nfrom ..a.one import _LIMIT"
    sources = {
        "a/one.py": "class A:\n    def __init__(self): self._own = 1",
        "a/two.py": "x._own\nfrom .one import _LIMIT",
        "b/one.py": accesses,
    }
    trees = {Path(path): ast.parse(source) for path, source in sources.items()}
    assert find_private_accesses(trees) == [
        "b/one.py:1 _own",
        "b/one.py:2 _own",
        "b/one.py:3 _LIMIT",
    ]
    tree = ast.parse("class A:\n    def __len__(self): ...\n    def __labels__(self): ...")
    assert find_custom_dunders(tree) == ["__labels__"]
    tree = ast.parse("import numba.core, numpy\nfrom ..kernels import jit, arrays")
    assert find_imports(tree, ["numba", "kernels.jit"]) == ["numba.core", "kernels.jit"]
