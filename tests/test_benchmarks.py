"""The benchmark leaves out no public call."""

import ast
import inspect

import bayesnb as bn
from publish import ROOT
from publish.reference import entries, members

# The methods through which `search`, `fit`, `save` and `load` work.
INTERNAL = {"check_intervention", "from_parents", "from_plain", "to_plain", "law", "of"}


def public_calls():
    """Each function, constructor and method in the site's Reference, with the name to look for."""
    for entry in entries():
        thing, is_class = entry.thing, inspect.isclass(entry.thing)
        never_called = is_class and (issubclass(thing, Exception) or thing is bn.Network)
        if entry.exported and not never_called:
            yield entry.name, entry.name.rpartition(".")[2]
        for name, member in members(thing) if is_class else ():
            if callable(member) and name not in INTERNAL:
                yield f"{entry.name}.{name}", name


def test_every_public_function_and_method_is_named_in_a_case():
    trees = (ast.parse(path.read_text("utf-8")) for path in ROOT.glob("benchmarks/*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    uncalled = sorted({call for call, name in public_calls() if name not in used})
    assert not uncalled, f"Give these a case: {uncalled}"
