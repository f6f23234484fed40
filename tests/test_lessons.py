"""The shape of the book: short lessons with exercises, that call only what a reader may call."""

import json
import re

import pytest

from publish import NBS

LESSONS = sorted(page for page in NBS.glob("[1-9]_*/*.ipynb") if page.stem != "00_index")
GUIDE = sorted(NBS.glob("guide/*.ipynb"))
EXPORTED = re.compile(r"^#\| export", re.MULTILINE)


def name(page):
    return f"{page.parent.name}/{page.stem}"


def cells(page, kind):
    every = json.loads(page.read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in every if cell["cell_type"] == kind]


@pytest.mark.parametrize("page", LESSONS, ids=name)
def test_a_lesson_exports_little_and_has_exercises(page):
    code = "\n".join(source for source in cells(page, "code") if EXPORTED.search(source))
    assert sum(not line.startswith("#|") for line in code.splitlines()) <= 150
    assert "## Exercises" in "\n".join(cells(page, "markdown"))


@pytest.mark.parametrize("page", LESSONS + GUIDE, ids=name)
def test_examples_import_nothing_internal(page):
    code = "\n".join(source for source in cells(page, "code") if not EXPORTED.search(source))
    assert re.findall(r"(?:from|import) bayesnb\.(?:engine|api)\S*", code) == []
