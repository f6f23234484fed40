"""The shape of the package: imports point downward, and every public name is documented."""

import ast
import json
import subprocess
import sys
from importlib.util import resolve_name

import bayesnb as bn
from publish import NBS, ROOT

ENGINE = """base numerics conjugate montecarlo data io formula linear_models families graph
statistics nodes junction simulation structure missing clg formats plotting"""
CHAPTERS = "paradigm inference regression networks gaussian"
API = "distributions approximate regression gaussian networks app"
LAYERS = [
    *(f"bayesnb.engine.{name}" for name in ENGINE.split()),
    *(f"bayesnb.{name}" for name in CHAPTERS.split()),
    *(f"bayesnb.api.{name}" for name in API.split()),
    "bayesnb",
]


def package_of(path):
    return ".".join(path.parent.relative_to(ROOT).parts)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            name = "." * node.level + (node.module or "")
            module = resolve_name(name, package_of(path))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_downward():
    modules = list(ROOT.glob("bayesnb/**/[!_]*.py"))
    assert set(map(package_of, modules)) == set(LAYERS)
    for path in modules:
        allowed = tuple(f"{layer}." for layer in LAYERS[: LAYERS.index(package_of(path)) + 1])
        for name in imported(path):
            ours = name.split(".")[0] == "bayesnb"
            assert not ours or name.startswith(allowed), f"{path} imports {name}"


def test_type_checkers_see_the_names_that_load_lazily():
    tree = ast.parse((ROOT / "bayesnb/__init__.py").read_text(encoding="utf-8"))
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    typed = {a.name for node in imports if node.module.startswith("bayesnb") for a in node.names}
    assert typed == set(dir(bn))


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, bayesnb; print(*{'numpy', 'pandas', 'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_every_public_name_has_a_docstring_and_a_reference_example():
    pages = [*NBS.glob("api/**/*.ipynb"), *NBS.glob("guide/*.ipynb")]
    cells = (cell for page in pages for cell in json.loads(page.read_bytes())["cells"])
    code = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    examples = "\n".join(source for source in code if not source.startswith("#| export"))
    assert [name for name in dir(bn) if not getattr(bn, name).__doc__] == []
    assert [name for name in dir(bn) if name not in examples] == []
