"""What a user's editor and type checker see."""

import inspect
import json
import re
import subprocess
import sys
from typing import get_args, get_overloads

import pytest

import bayesnb as bn
from publish import NBS, ROOT

# A notebook annotates nothing, and may use a name again for something else.
AS_A_NOTEBOOK = (
    '# mypy: allow-untyped-defs, allow-redefinition, disable-error-code="var-annotated"\n'
)
PREAMBLE = """\
from typing import assert_type

import pandas as pd

import bayesnb as bn

df = pd.DataFrame()
net = bn.learn(df)
"""
ORDINARY = """
kinds = {"a": "x"}
assert_type(net, bn.Network)
assert_type(bn.learn("visits.csv", time="month", subject="patient", sep=";"), bn.DynamicNetwork)
assert_type(bn.fit([("a", "b")], df, missing="gibbs", draws=100), bn.Network)
assert_type(bn.fit(bn.search(df, columns=df.columns[:3]), df, time="year"), bn.DynamicNetwork)
assert_type(net.update(df, seed=1).do(kinds), bn.Network)
assert_type(net.query("a", given=kinds)["yes"], float)
assert_type(net.query("x", given=df.iloc[0]).interval(0.9), tuple[float, float])
assert_type(net.marginals()["x"].mean(), float)
assert_type(net.predict_proba("a", df), pd.DataFrame)
assert_type(bn.load("oil.xdsl").solve().expected_utility, float)
assert_type(bn.load("fit.json").summary(level=0.9), pd.DataFrame)
rate: float = round(bn.Beta(2, 3).update(successes=1, failures=4).mean(), 3)
first: float = bn.Beta([1, 2], 3).cdf(0.5)[0]
loaded: bn.Network = bn.load("model.bif")
"""
MISTAKES = {
    "bn.lern(df)": "attr-defined",
    "bn.learn(df, max_parent=2)": "call-overload",
    "bn.learn(df, method='gready')": "call-overload",
    "bn.search(df, sepp=';')": "call-arg",
    "bn.search(df, missing='EM')": "arg-type",
    "bn.cross_validate(df, nodes={'a': 'lineal'})": "dict-item",
    "net.impute(df, method='jointly')": "arg-type",
    "net.forecast('x', df)": "attr-defined",
    "net.query('a').maen()": "operator",
    "bn.load('model.bif').qeury('a')": "attr-defined",
}


def code_of(notebook):
    cells = json.loads(notebook.read_bytes())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def mypy_errors(folder, programs):
    """By program, each line in error, with the message. The project's cache saves half a minute."""
    for name, code in programs.items():
        (folder / f"{name}.py").write_text(code, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", "--no-pretty", *map(str, folder.glob("*.py"))]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode in (0, 1) and not run.stderr, run.stdout + run.stderr
    errors = {name: {} for name in programs}
    for name, line, message in re.findall(r"(?m)(user_\w+)\.py:(\d+): error: (.*)", run.stdout):
        code = programs[name].splitlines()[int(line) - 1]
        errors[name][code] = f"{errors[name].get(code, '')} {message}"
    return errors


def is_about_a_cell(line, message):
    """To pandas' stubs `table.loc[a, b]` may be a date or text, so they refuse arithmetic on it."""
    return bool(re.search(r"\.i?(loc|at)\[", line)) and "datetime" in message


def test_mypy_passes_the_guide_and_catches_mistakes(tmp_path):
    readme = re.findall(r"(?s)``` ?python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    pages = {page.stem: code_of(page) for page in NBS.glob("guide/*.ipynb")}
    pages["readme"] = "\n".join(readme)
    assert "bn.learn" in pages["readme"]
    programs = {f"user_{k}": AS_A_NOTEBOOK + code for k, code in pages.items()}
    programs["user_ordinary"] = PREAMBLE + ORDINARY
    programs["user_mistakes"] = PREAMBLE + "\n".join(MISTAKES)

    errors = mypy_errors(tmp_path, programs)
    caught = errors.pop("user_mistakes")
    assert {line: message.split("[")[-1][:-1] for line, message in caught.items()} == MISTAKES
    faults = [
        f"{name}: {line}\n    {why}"
        for name in errors
        for line, why in errors[name].items()
        if not is_about_a_cell(line, why)
    ]
    assert not faults, "\n".join(faults)


def keywords(function):
    """The type of each parameter, with those that `**` unpacks."""
    types = dict(function.__annotations__)
    (group,) = get_args(types.pop(inspect.getfullargspec(function).varkw))
    return types | group.__annotations__


@pytest.mark.parametrize("function", [bn.learn, bn.fit])
def test_overloads_take_what_the_function_takes(function):
    real = keywords(function)
    for overload in get_overloads(function):
        shown = keywords(overload)
        differing = {name for name in real | shown if real.get(name) != shown.get(name)}
        assert differing <= {"time", "subject", "lags", "return"}


@pytest.mark.parametrize(
    "function", [bn.search, bn.fit, bn.score, bn.arc_probabilities, bn.cross_validate]
)
def test_an_option_has_one_default_and_is_described(function):
    usual = inspect.signature(bn.learn).parameters
    for name, parameter in inspect.signature(function).parameters.items():
        assert name not in usual or parameter.default == usual[name].default
        assert re.search(rf"\b{name}\b", function.__doc__ + bn.learn.__doc__)
