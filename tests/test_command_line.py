"""The commands, as a user runs them."""

import inspect
import json
import os
import re
import signal
import subprocess
import sys
import time
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import bayesnb as bn
from bayesnb.api.app.cli import main, parser
from bayesnb.api.networks.options import Method, Missing, Score
from bayesnb.engine.io.options import READ_OPTIONS

COMMAND = [
    sys.executable,
    "-c",
    "import sys; from bayesnb.api.app.cli import main; sys.exit(main())",
]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bn.datasets.load("election").to_csv("votes.csv", index=False)

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run


def test_learn_without_a_file_uses_every_penguin(run):
    out = run("learn")
    assert "344 rows" in out and "continuous" in out and "probability" in out
    assert "credible interval" in out


def test_learn_then_query_gives_the_librarys_answer(run, shared):
    data = shared / "networks/coronary.csv"
    assert "1,841 rows" in run("learn", data, "-o", "m.bif")
    expected = bn.learn(data).query("M. Work", {"Pressure": ">140"})
    assert f"{expected['yes']:.4f}" in run("query", "m.bif", "M. Work", "--given", "Pressure=>140")


def test_house_votes_are_all_used(run, shared):
    out = run("learn", shared / "networks/house-votes.csv")
    assert "435 rows" in out and "392" in out


def test_options_reach_the_search(run):
    run("learn", "votes.csv", "--precision", 12, "--order", "Sex", "Class,Vote", "-o", "m.json")
    assert set(bn.load("m.json").dag.arcs) == {("Sex", "Class"), ("Class", "Vote")}
    assert "credible" in run("query", "m.json", "Vote", "--given", "Sex=male", "--level", 0.9)
    run("learn", "votes.csv", "--required", "Vote", "Sex", "--max-parents", 1, "-o", "m.json")
    assert bn.load("m.json").dag.parents("Sex") == ("Vote",)


def test_every_option_and_choice_of_learn_has_a_flag():
    options = {*inspect.signature(bn.learn).parameters, *READ_OPTIONS} - {"data", "reading"}
    objects = {"start", "belief", "states"}
    assert options - set(vars(parser().parse_args(["learn"]))) == objects
    for name, choices in {"method": Method, "score": Score, "missing": Missing}.items():
        for choice in get_args(choices):
            assert vars(parser().parse_args(["learn", f"--{name}", choice]))[name] == choice


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--method pc --alpha 1e-9", {"method": "pc", "alpha": 1e-9}),
        ("--score bic --graph-prior 1e-9", {"score": "bic", "graph_prior": 1e-9}),
        ("--columns Vote Sex --stream", {"columns": ["Vote", "Sex"]}),
        ("--nodes Vote=logistic Sex=table", {"nodes": {"Vote": "logistic", "Sex": "table"}}),
        ("--nodes conjugate", {"nodes": "conjugate"}),
    ],
)
def test_a_flag_does_what_its_option_does(run, flags, options):
    run("learn", "votes.csv", *flags.split(), "--no-check", "-o", "m.json")
    saved = bn.load("m.json").to_plain()
    assert saved == bn.learn("votes.csv", **options).to_plain() != bn.learn("votes.csv").to_plain()


def test_a_saved_network_is_a_prior(run):
    (prior := bn.learn("votes.csv")).save("prior.json")
    run("learn", "votes.csv", "--prior", "prior.json", "--precision", 50, "-o", "m.json")
    expected = bn.learn("votes.csv", prior=prior, precision=50)
    assert np.allclose(bn.load("m.json").counts("Vote"), expected.counts("Vote"))


def test_an_experiment_orients_an_arc(run, tmp_path):
    rows = "up,on,,50\ndown,off,,50\nup,on,lamp,9\ndown,on,lamp,9\n"
    (tmp_path / "lamps.csv").write_text(f"switch,lamp,set,n\n{rows}")
    assert "switch -> lamp" in run("learn", "lamps.csv", "--weights", "n", "--interventions", "set")


def test_dates_are_read_as_the_flag_says(run, tmp_path):
    rows = "".join(f"{day:02}/01/2024,{'ab'[day % 2]}\n" for day in range(1, 13))
    (tmp_path / "days.csv").write_text(f"day,x\n{rows}")
    message = run("learn", "days.csv", "--time", "day", status=1)
    assert "--dayfirst" in message and "=" not in message
    for flag, unit in {"--dayfirst": "days", "--no-dayfirst": "months"}.items():
        run("learn", "days.csv", "--time", "day", flag, "-o", "m.json")
        assert f'"{unit}"' in (tmp_path / "m.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("learn absent.csv", "absent.csv"),
        ("learn votes.csv -o model.pkl", ".pkl"),
        ("learn votes.csv -o absent/model.bif", "absent"),
        ("learn votes.csv --report votes.csv", "different files"),
        ("learn votes.csv --weights n", "'n'"),
        ("learn votes.csv --precision 0", "--precision must"),
        ("learn votes.csv --alpha 0.1", "--alpha is the level of the tests of --method pc"),
        ("learn votes.csv --method pc --patience 2", "--method pc"),
        ("learn votes.csv --columns Vote Age", "'Age'"),
        ("learn votes.csv --nodes Vote=linear Sex", "pairs"),
        ("learn votes.csv --nodes Vote=lineal", "'lineal'"),
        ("learn votes.csv --graph-prior dense", "--graph-prior"),
        ("learn votes.csv --prior votes.csv", "suffix"),
        ("learn votes.csv --subject Sex", "--time"),
        ("learn -o penguins.bif", ".json"),
        ("query votes.csv Vote", "suffix"),
        ("query m.json Party", "'Party'"),
        ("query m.json Vote --given Sex=x", "'male'"),
        ("query m.json Vote --given Sex", "VARIABLE=VALUE"),
        ("query m.json Vote --given Sex=male Sex=female", "twice"),
        ("query m.json Vote --level 95", "0.95"),
    ],
)
def test_bad_input_is_one_message(run, arguments, cause):
    bn.learn("votes.csv").save("m.json")
    message = run(*arguments.split(), status=1)
    assert cause in message and message.count("\n") == 1
    assert sorted(os.listdir()) == ["m.json", "votes.csv"]


def test_the_book_never_overwrites_a_readers_edits(run, tmp_path):
    run("book", "mine", "--no-open")
    edited, deleted = tmp_path / "mine/index.ipynb", tmp_path / "mine/4_networks/01_graphs.ipynb"
    edited.write_text("my notes")
    deleted.unlink()
    assert "Copied 1 " in run("book", "mine", "--no-open")
    assert edited.read_text() == "my notes" and json.loads(deleted.read_bytes())["cells"]


@pytest.mark.parametrize("answer", ["", "n", None])
def test_an_older_book_is_kept_and_a_fresh_one_offered(run, tmp_path, monkeypatch, answer):
    page = tmp_path / "mine/1_paradigm/01_bayes_theorem.ipynb"
    page.parent.mkdir(parents=True)
    page.write_text("my notes")
    monkeypatch.setattr("sys.stdin.isatty", lambda: answer is not None)
    monkeypatch.setattr("builtins.input", lambda _: answer)
    assert f"mine-{bn.__version__}" in run("book", "mine", "--no-open")
    assert list(tmp_path.glob("mine/**/*.*")) == [page] and page.read_text() == "my notes"
    assert (tmp_path / f"mine-{bn.__version__}/index.ipynb").exists() == (answer == "")


def test_two_first_runs_at_once_share_an_empty_cache(run, tmp_path):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    runs = []
    for seed in ("1", "2"):
        environment = os.environ | {
            "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
            "PYTHONHASHSEED": seed,
        }
        runs.append(subprocess.Popen([*COMMAND, "learn", "votes.csv"], env=environment, **options))
    (first, said), (second, said_too) = (each.communicate() for each in runs)
    assert [each.returncode for each in runs] == [0, 0] and first == second
    assert "Compiling" in said + said_too
    later = subprocess.run([*COMMAND, "learn", "votes.csv"], env=environment, **options)
    assert (later.stdout, later.stderr) == (first, "")


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_long_search_and_leaves_the_old_model(run, tmp_path, monkeypatch):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    rows = np.random.default_rng(0).integers(3, size=(20_000, 20))
    pd.DataFrame(rows).add_prefix("v").to_csv("wide.csv", index=False)
    (tmp_path / "m.json").write_text(old := '{"format": "bayesnb"}')
    command = [*COMMAND, "learn", "wide.csv", "--method", "exact", "-o", "m.json"]
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=restore) as process:
        shown = b""
        while b"%|" not in shown:  # until the progress bar appears
            shown += (more := process.stderr.read1())
            assert more, shown
        process.send_signal(signal.SIGINT)
        start = time.monotonic()
        process.communicate()
    assert process.returncode == 130 and time.monotonic() - start < 2
    assert (tmp_path / "m.json").read_text() == old and not list(tmp_path.glob(".*"))


def test_a_bar_appears_once_a_job_has_taken_two_seconds():
    code = (
        "import time; from bayesnb.engine.base.parallel import progress\n"
        "print([time.sleep(pause) or pause for pause in progress([2.01, 0], 'slow')])"
    )
    shown = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}
    done = subprocess.run([sys.executable, "-c", code], env=shown, capture_output=True, text=True)
    assert done.stdout == "[2.01, 0]\n" and "slow" in done.stderr and "1/2" in done.stderr


@pytest.mark.parametrize(
    ("flag", "name", "content"),
    [
        ("--report", "mine.csv", "a,b\n1,2\n"),
        ("--report", "index.html", "<!doctype html><h1>Home</h1>"),
        ("-o", "mine.json", '[{"a": 1}]'),
        ("-o", "mine.xml", "<rows/>"),
        ("-o", "mine.net", "*Vertices 3"),
    ],
)
def test_an_output_replaces_only_its_own_kind(run, tmp_path, flag, name, content):
    (path := tmp_path / name).write_text(content)
    assert name in run("learn", "votes.csv", flag, name, status=1)
    assert path.read_text() == content
    if name != "mine.csv":
        path.unlink()
        assert run("learn", "votes.csv", flag, name) == run("learn", "votes.csv", flag, name)


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("1.5,2\n3.5,4\n", "--header 0"),
        ("a,b\nyes,1\nYes,2\n", "--case merge"),
        ("a;my b\nx;1.234\ny;980\n", "--decimal , if .* --text 'my b'"),
    ],
)
def test_a_message_names_flags(run, tmp_path, content, remedy):
    (tmp_path / "table.csv").write_text(content)
    message = run("learn", "table.csv", status=1)
    assert re.search(remedy, message) and "=" not in message


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_is_left_to_jupyter(run, tmp_path, monkeypatch):
    """A stand-in for JupyterLab sends what a terminal sends, and then takes its time to answer."""
    (tmp_path / "jupyterlab.py").write_text(
        "import os, signal, time\n"
        "os.kill(os.getppid(), signal.SIGINT); time.sleep(0.6); open('answered', 'w')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert subprocess.run([*COMMAND, "book", "mine"]).returncode == 0
    assert (tmp_path / "mine/answered").exists()


def test_a_damaged_or_full_cache_costs_only_a_compilation(tmp_path):
    (tmp_path / "twice.py").write_text(
        "from bayesnb.engine.base.parallel import kernel\n@kernel\ndef twice(x): return 2 * x"
    )
    code = "from twice import twice; print(twice(21), twice.stats.cache_hits.total())"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def said(before=""):
        command = [sys.executable, "-c", before + code]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    full = "import os\ndef full(*_): raise OSError(28, 'No space')\nos.replace = full\n"
    assert said(full) == said() == ["42", "0"]
    for pattern in ("*.nbc", "*.nbi"):
        (entry,) = tmp_path.rglob(pattern)
        entry.write_bytes(entry.read_bytes()[:40])
        assert said() == ["42", "0"]
    assert said() == ["42", "1"]
