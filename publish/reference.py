"""The Reference: an entry for each public name and each kind of result, from the docstrings."""

import inspect
import pkgutil
import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import bayesnb as bn
from bayesnb import api
from publish.contents import LINK, Page, pages_in, prose
from publish.pages import TABLE, raw, with_site_links
from publish.signatures import aliases_in, signature

INDEX = Page(Path("reference/index.md"), "Reference", "Every public name, with its arguments.")
# A name goes on the first page with a word that occurs in the name of its module.
TOPICS = {
    ("distributions", "numerics"): ("Distributions", "Priors, posteriors and their comparison."),
    ("approximate", "montecarlo"): ("Your own model", "Approximations and Markov chains."),
    ("regression", "linear_models", "engine.families"): (
        "Regression",
        "Linear and generalised linear models, and their fits.",
    ),
    ("networks", "gaussian", "nodes"): ("Networks", "Graphs, learning, and answers."),
    ("",): ("Data, figures and errors", "Reading files, data sets, sliders and exceptions."),
}
PAGES = {
    words: Page(Path(f"reference/{words[0] or 'other'}.md"), *text)
    for words, text in TOPICS.items()
}


@dataclass(frozen=True)
class Entry:
    """A function or class. `name` is what a user types after `bn.`, unless it is only returned."""

    name: str
    thing: Any
    exported: bool = True

    @property
    def page(self) -> Page:
        module = self.thing.__module__
        return next(page for words, page in PAGES.items() if any(w in module for w in words))

    @property
    def title(self) -> str:
        return f"bn.{self.name}" if self.exported else self.name

    @cached_property
    def notebook(self) -> Path:
        """The notebook that defines it, which nbdev names at the top of the module."""
        source = inspect.getsource(sys.modules[self.thing.__module__])
        return Path(re.findall(r"File to edit: \S*?nbs/(\S+\.ipynb)", source)[0])


def _is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("bayesnb")


def members(cls: type) -> Iterator[tuple[str, Any]]:
    """The documented public methods and properties of `cls`, with those that it inherits."""
    for name in (name for name in dir(cls) if name[0] != "_"):
        member = getattr(cls, name, None)
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        if inspect.isroutine(function) and _is_ours(function) and inspect.getdoc(member):
            yield name, member


def _is_api_class(thing: Any) -> bool:
    public = inspect.isclass(thing) and thing.__name__[0] != "_"
    return public and thing.__module__.startswith("bayesnb.api")


@cache
def _api_classes() -> dict[str, type]:
    """The public classes of the `api` package by name, as a quoted annotation would give them."""
    modules = pkgutil.walk_packages(api.__path__, "bayesnb.api.")
    return {
        name: thing
        for module in modules
        for name, thing in inspect.getmembers(import_module(module.name), _is_api_class)
    }


def _results(thing: Any) -> Iterator[type]:
    """The classes of the `api` package that `thing`, or a method of it, returns."""
    for each in [member for _, member in members(thing)] if inspect.isclass(thing) else [thing]:
        returned = getattr(each, "__annotations__", {}).get("return")
        if isinstance(returned, str):
            module = sys.modules[each.__module__]
            returned = getattr(module, returned, None) or _api_classes().get(returned)
        yield from filter(_is_api_class, get_args(returned) or [returned])


def _relatives(entry: Entry) -> Iterator[type]:
    """The bases and the subclasses of a result, since a call may return any of them."""
    if not entry.exported:
        yield from filter(_is_api_class, [*entry.thing.__bases__, *entry.thing.__subclasses__()])


@cache
def entries() -> list[Entry]:
    _api_classes()  # imports every subclass
    found = []
    for name in dir(bn):
        thing = getattr(bn, name)
        if inspect.ismodule(thing):
            inner = {k: getattr(thing, k) for k in thing.__all__}
            found += [Entry(f"{name}.{k}", v) for k, v in inner.items() if callable(v)]
        else:
            found.append(Entry(name, thing))
    for entry in found:  # the list grows, so the results of results are found too
        for result in [*_results(entry.thing), *_relatives(entry)]:
            if all(result is not other.thing for other in found):
                found.append(Entry(result.__name__, result, exported=False))
    return sorted(found, key=lambda entry: (not entry.exported, entry.name.lower()))


def examples() -> list[Page]:
    """The pages of `api/` that define an entry, and so hold its worked examples."""
    homes = {entry.notebook for entry in entries()}
    return [page for page in pages_in("api") if page.source in homes]


def _described(name: str, thing: Any) -> str:
    """The signature and the docstring, in which a line `argument: meaning` is a list's item."""
    text = re.sub(r"(?m)^([a-z_]+(?:, [a-z_]+)*): ", r"- `\1`: ", inspect.getdoc(thing) or "")
    text = re.sub(r"(?m)^(?![- ] )(.+)\n- ", r"\1\n\n- ", text)
    return f"```{{.python .signature}}\n{signature(name, thing)}\n```\n\n{text}"


def _options(entry: Entry) -> Iterator[str]:
    """The tables of options in the notebook of `entry`, with their links made to work from here."""
    folder = f"../{entry.notebook.parent.as_posix()}"
    for table in TABLE.findall(prose(entry.notebook)):
        if table.startswith(("| option", "| argument")):
            table = table.replace("](#", f"]({entry.notebook.name}#")
            yield LINK.sub(lambda link: posixpath.normpath(f"{folder}/{link[0]}"), table)


def _entry(entry: Entry) -> Iterator[str]:
    yield f"## {entry.title} {{#{entry.name}}}"
    if entry.exported:
        yield _described(entry.title, entry.thing)
    else:
        yield inspect.getdoc(entry.thing) or ""
    yield from _options(entry)
    links = [f"[Examples and source](../{entry.notebook.as_posix()})."]
    if inspect.isfunction(entry.thing):
        returned = [other for other in entries() if other.thing in _results(entry.thing)]
        links += [f"Returns {_link(other)}." for other in returned]
        arguments = inspect.getfullargspec(entry.thing)
        if arguments.varkw and "data" in arguments.args:
            links.append(
                "A file is read with the options of [bn.read_table](other.html#read_table)."
            )
    yield " ".join(links)
    if inspect.isclass(entry.thing):
        parent = next((e for e in entries() if e.thing in entry.thing.__bases__), None)
        shared = dict(members(parent.thing)) if parent else {}
        yield f"It also has every method of {_link(parent)}." if parent else ""
        for name, member in members(entry.thing):
            if shared.get(name) != member:
                yield f"### {entry.name}.{name} {{#{entry.name}.{name}}}"
                yield _described(name, member)


def _link(entry: Entry) -> str:
    return f"[{entry.title}]({entry.page.link_from(INDEX)}#{entry.name})"


def _index() -> Iterator[str]:
    yield "Everything is reached through `import bayesnb as bn`. Names without `bn.` are results."
    yield raw("<div data-pagefind-ignore>")
    for page in PAGES.values():
        yield f"## {page.title}"
        rows = ["| name | what it is |", "| --- | ------- |"]
        for entry in (entry for entry in entries() if entry.page == page):
            summary = " ".join((inspect.getdoc(entry.thing) or "").split("\n\n")[0].split())
            rows.append(f"| {_link(entry)} | {summary.replace('|', '&#124;')} |")
        yield "\n".join(rows)
    yield raw("</div>")


def _type_names(entries: str) -> str:
    """A section that defines the short names of types in the signatures of `entries`."""
    signatures = "".join(re.findall(r"(?s)\.signature}(.*?)```", entries))
    lines = "".join(f"{name} = {meaning}\n" for name, meaning in aliases_in(signatures).items())
    return f"\n\n## Names of types\n\n```python\n{lines}```" if lines else ""


def reference() -> dict[Page, str]:
    """The pages of the Reference, each with its Markdown."""
    pages = {INDEX: "\n\n".join(_index())}
    for page in PAGES.values():
        parts = (part for entry in entries() if entry.page == page for part in _entry(entry))
        text = with_site_links("\n\n".join(parts))
        pages[page] = text + _type_names(text)
    return pages
