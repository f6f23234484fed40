"""Signatures for the Reference, with each type under the short name that the source gives it."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cache

from publish import ROOT

WIDTH = 90


def _assigns_type(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign) and not isinstance(node.value, ast.Call)


@cache
def aliases() -> dict[str, str]:
    """The package's type aliases, each with its definition."""
    trees = (ast.parse(path.read_bytes()) for path in sorted(ROOT.glob("bayesnb/**/*.py")))
    statements = (ast.unparse(node) for tree in trees for node in tree.body if _assigns_type(node))
    found = (re.fullmatch(r"([A-Z][a-z]\w*)(?:: TypeAlias)? = (.+)", line) for line in statements)
    return {match[1]: match[2] for match in found if match}


def _annotations(thing: Callable[..., object]) -> Iterator[tuple[str, ast.expr | None]]:
    """The arguments of a function, or of a class and its bases, as the source annotates them."""
    for owner in reversed(thing.__mro__) if inspect.isclass(thing) else [thing]:
        if not owner.__module__.startswith("bayesnb"):
            continue
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
        for node in tree.body if isinstance(tree, ast.ClassDef) else [tree]:
            if isinstance(node, ast.AnnAssign):
                yield ast.unparse(node.target), node.annotation
            elif isinstance(node, ast.FunctionDef) and (node is tree or node.name == "__init__"):
                arguments = (a for a in ast.walk(node.args) if isinstance(a, ast.arg))
                yield from ((argument.arg, argument.annotation) for argument in arguments)


def _with_choices(annotation: ast.expr) -> str:
    """The text of a type, in which an alias for a list of choices is replaced by that list."""

    def choices(word: re.Match[str]) -> str:
        definition = aliases().get(word[0], "")
        return definition if re.fullmatch(r"Literal\[[^\]]*\]", definition) else word[0]

    text = annotation.value if isinstance(annotation, ast.Constant) else ast.unparse(annotation)
    return re.sub(r"\b[A-Z]\w+", choices, str(text))


def _argument(parameter: inspect.Parameter, annotation: ast.expr | None) -> str:
    bare = str(parameter.replace(annotation=parameter.empty))
    name, _, default = re.sub(r"<function (\w+) at \w+>", r"\1", bare).partition("=")
    typed = f"{name}: {_with_choices(annotation)}" if annotation else name
    return f"{typed} = {default}" if default else typed


def signature(name: str, thing: object) -> str:
    """The call with every argument and default, one to a line if it is long."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return name
    annotations = dict(_annotations(thing))
    kept = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    parts = [_argument(p, annotations.get(p.name)) for p in kept]
    kinds = [p.kind for p in kept]
    if inspect.Parameter.KEYWORD_ONLY in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds:
        parts.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    line = f"{name}({', '.join(parts)})"
    if len(line) <= WIDTH:
        return line
    return f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + ")"


def aliases_in(text: str) -> dict[str, str]:
    """The aliases that `text` names, and those that their definitions name."""
    names = re.findall(r"\b[A-Z]\w+", text)
    found: dict[str, str] = {}
    for name in names:  # the list grows
        if name in aliases() and name not in found:
            found[name] = aliases()[name]
            names += re.findall(r"\b[A-Z]\w+", found[name])
    return dict(sorted(found.items()))
