"""Model files: reference answers, round trips, other tools reading ours, and fuzzing."""

import json
import os
import random
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesnb as bn
from bayesnb.engine.data.variables import Variables
from bayesnb.engine.formats.common import declare_variables
from bayesnb.engine.formats.xml_text import parse_xml
from bayesnb.engine.graph.dag import Graph
from bayesnb.engine.nodes.categorical import CPTs

SUFFIXES = [".bif", ".xmlbif", ".net", ".xdsl", ".json"]
MUTATIONS = int(os.environ.get("BAYESNB_MUTATIONS", 300))


def network(names, states, seed=0):
    """The network 2 → 0 ← 1 with random tables, its parents declared out of order."""
    variables = Variables(tuple(names), tuple(map(tuple, states)))
    a, b, c = variables.sizes
    rng = np.random.default_rng(seed)
    tables = [rng.dirichlet(np.ones(k), rows) for rows, k in [(b * c, a), (1, b), (1, c)]]
    graph = Graph.from_parents(names, [(2, 1), (), ()])
    return bn.DiscreteNetwork(CPTs(variables, graph, tuple(tables)))


AWKWARD = network(
    ["M. Work", 'Größe, "probability"', "variable"],
    [["<140", ">140", "Asy/Patch"], [1, 2], ["table", "a b", "=1+1", "default;"]],
)


def assert_same(first, second):
    assert first.dag == second.dag
    for node in first.dag.nodes:
        assert repr(first.states(node)) == repr(second.states(node))
        assert first.cpt(node).equals(second.cpt(node))


# The stored marginals of these files are pyAgrum's, which does not scale rows to sum to one
# and reverses the parents of an XDSL table. Each is checked against a peer that reads it right.
MISREAD = ["formats/hugin-small.net", "formats/insurance.bifxml", "formats/benefits.xdsl"]


@pytest.mark.parametrize("name", MISREAD[:2])
def test_files_with_unscaled_rows_agree_with_pyagrum_once_it_scales_them(shared, name):
    gum = pytest.importorskip("pyagrum")
    case = json.loads((shared / "networks/expected.json").read_text())["queries"][name]
    ours, theirs = bn.load(shared / "networks" / name), gum.loadBN(str(shared / "networks" / name))
    for node in theirs.names():
        theirs.cpt(node).normalizeAsCPT()
    for node in case["marginals"]:
        expected = gum.getPosterior(theirs, target=node, evs=case["given"]).toarray()
        assert ours.query(node, case["given"]).to_numpy() == pytest.approx(expected, abs=1e-6)


def test_genie_files_agree_with_pgmpy(shared, tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    AWKWARD.save(tmp_path / "ours.xdsl")
    for path in (shared / "networks" / MISREAD[2], tmp_path / "ours.xdsl"):
        ours, theirs = bn.load(path), readwrite.XDSLReader(str(path)).get_model()
        for node, cpd in zip(
            declare_variables(ours.variables), ours.tables.probabilities, strict=True
        ):
            assert np.allclose(theirs.get_cpds(node.name).get_values().T, cpd)


def test_genie_lists_the_last_parent_fastest(shared):
    """A file saved by GeNIe shows the order: revenue falls with its last parent, High to Low."""
    root = parse_xml((shared / "networks/formats/pinball-decisions.xdsl").read_bytes())
    last = root.findtext("nodes/utility/parents").split()[-1]
    states = [state.get("id") for state in root.find(f"nodes/cpt[@id='{last}']").iter("state")]
    revenue = np.array(root.findtext("nodes/utility/utilities").split(), float).reshape(-1, 3)
    assert states[::2] == ["High", "Low"] and (np.diff(revenue) <= 0).all()


def test_reference_files_give_the_expected_marginals(shared):
    expected = json.loads((shared / "networks/expected.json").read_text())["queries"]
    assert {path.name for path in (shared / "networks").glob("*.bif")} <= set(expected)
    for name in set(expected) - set(MISREAD):
        case = expected[name]
        net = bn.load(next((shared / "networks").rglob(Path(name).name)))
        found = net.marginals(given=case["given"])
        for node, marginal in case["marginals"].items():
            assert found[node].to_dict() == pytest.approx(marginal, abs=1e-6), (name, node)


labels = st.text(max_size=6) | st.integers(-3, 3) | st.sampled_from([0.5, "1", "NA", "table"])


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    names=st.lists(labels, min_size=3, max_size=3, unique=True),
    states=st.lists(st.lists(labels, min_size=1, max_size=3, unique=True), min_size=3, max_size=3),
)
def test_any_names_survive_a_round_trip(tmp_path_factory, suffix, names, states):
    net, path = network(names, states), tmp_path_factory.mktemp("trip") / f"model{suffix}"
    net.save(path)
    assert_same(net, bn.load(path))


@pytest.mark.parametrize("suffix", [".bif", ".bifxml", ".net"])
def test_pyagrum_reads_our_files_and_we_read_its(tmp_path, suffix):
    gum = pytest.importorskip("pyagrum")
    AWKWARD.save(tmp_path / f"ours{suffix}")
    theirs = gum.loadBN(str(tmp_path / f"ours{suffix}"))
    expected = AWKWARD.query("M. Work", {"variable": "a b"}).to_numpy()
    found = gum.getPosterior(theirs, target="M_Work", evs={"vvariable": "a_b"})
    assert found.toarray() == pytest.approx(expected, abs=1e-6)
    gum.saveBN(theirs, str(tmp_path / f"theirs{suffix}"), allowModificationWhenSaving=True)
    back = bn.load(tmp_path / f"theirs{suffix}")
    assert back.query("M_Work", {"vvariable": "a_b"}).to_numpy() == pytest.approx(
        expected, abs=1e-5
    )


def test_pyagrum_opens_our_xdsl_and_we_read_its_in_its_own_order(tmp_path):
    gum = pytest.importorskip("pyagrum")
    net = bn.fit(bn.DAG([("Sex", "Class"), ("Class", "Vote")]), bn.datasets.load("election"))
    net.save(tmp_path / "ours.xdsl")
    opened = gum.loadBN(str(tmp_path / "ours.xdsl"))  # held: pyAgrum's answers point into it
    found = gum.getPosterior(opened, target="Vote")
    assert found.toarray() == pytest.approx(net.query("Vote").to_numpy(), abs=1e-6)
    theirs = gum.fastBN("A{a0|a1}->C{c0|c1}<-B{b0|b1|b2}")
    gum.saveBN(theirs, str(tmp_path / "theirs.xdsl"))
    found = bn.load(tmp_path / "theirs.xdsl").query("C", {"A": "a1", "B": "b0"})
    row = theirs.cpt("C").extract({"A": "a1", "B": "b0"})
    assert found.to_numpy() == pytest.approx(row.toarray(), abs=1e-5)


OLD_STYLE = """network "old" { property "a note; with a semicolon" ; }
/* two
lines */
variable "light-on" { type discrete[2] { "true" "false" }; property "position = (1, 2)" ; }
variable "family out" { type discrete[3] { "yes" "no" "may be" }; }
probability ( "light-on" "family out" ) { table 0.6 0.05 0.3 0.4 0.95 0.7 ; }
probability ( "family out" ) { default 0.2 0.3 0.5 ; }"""


def test_the_older_bif_spelling(tmp_path):
    (tmp_path / "OLD.BIF").write_text(OLD_STYLE, encoding="utf-8-sig", newline="\r\n")
    net = bn.load(tmp_path / "OLD.BIF")
    assert net.cpt("light-on")["true"].to_dict() == {"yes": 0.6, "no": 0.05, "may be": 0.3}


def test_pgmpy_reads_our_bif_and_agrees_on_the_order_of_a_table(tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    AWKWARD.save(tmp_path / "ours.bif")
    theirs = readwrite.BIFReader(str(tmp_path / "ours.bif")).get_model()
    assert theirs.check_model()
    assert np.allclose(theirs.get_cpds("M_Work").get_values().T, AWKWARD.cpt("M. Work"))
    flat = ", ".join(map(str, np.arange(1, 9) / 20)) + ", " + ", ".join(["0.5"] * 8)
    flat += ", " + ", ".join(map(str, 0.5 - np.arange(1, 9) / 20))
    text = re.sub(r"(  \(.*\n)+", f"  table {flat};\n", (tmp_path / "ours.bif").read_text())
    (tmp_path / "flat.bif").write_text(text)
    theirs = readwrite.BIFReader(str(tmp_path / "flat.bif")).get_model().get_cpds("M_Work")
    assert np.allclose(theirs.get_values().T, bn.load(tmp_path / "flat.bif").cpt("M. Work"))


def test_a_label_that_no_file_can_hold_leaves_the_old_file(tmp_path):
    for suffix in SUFFIXES:
        path = tmp_path / f"model{suffix}"
        path.write_text("old")
        with pytest.raises(bn.InputError, match=r"\(1, 2\)"):
            network("ABC", [[(1, 2), (3, 4)], "ab", "ab"]).save(path)
        assert path.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == len(SUFFIXES)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_ranges_and_dates_are_saved_as_text_and_still_known(tmp_path, suffix):
    rng = np.random.default_rng(0)
    days = pd.Categorical(rng.choice(pd.date_range("2024-01-01", periods=2), 60))
    rows = pd.DataFrame({"age": pd.cut(rng.integers(-5, 90, 60), [0, 18, 65, 90]), "day": days})
    net, path = bn.fit(bn.DAG([("age", "day")]), rows), tmp_path / f"model{suffix}"
    net.save(path)
    back = bn.load(path)
    assert list(back.states("age")) == ["(0, 18]", "(18, 65]", "(65, 90]"]
    assert np.allclose(back.log_probability(rows), net.log_probability(rows))
    given = {"age": pd.Interval(18, 65)}
    assert np.allclose(back.query("day", given), net.query("day", given))
    if suffix == ".json":
        assert np.allclose(back.update(rows).counts("day"), net.update(rows).counts("day"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_digit_of_a_tiny_probability_survives(tmp_path, suffix):
    tiny = np.array([5e-324, 1e-300, 1e-7, 1e-5, 1 / 3, 0])
    variables = Variables(("A", "B"), (tuple("abcdef"), ("yes", "no")))
    tables = np.full((1, 6), 1 / 6), np.asfortranarray(np.column_stack([tiny, 1 - tiny]))
    net = bn.DiscreteNetwork(CPTs(variables, Graph([("A", "B")]), tables))
    net.save(tmp_path / f"model{suffix}")
    assert_same(net, bn.load(tmp_path / f"model{suffix}"))


def test_hugin_experience_adapts_as_in_hugins_tutorial(tmp_path):
    """There a smoker's chance of 0.5 with experience 10 becomes 0.667 after five smokers."""
    text = 'node S { states = ("yes" "no"); } potential (S) { data = (1 1); experience = 10; }'
    (tmp_path / "smoker.net").write_text(text)
    net = bn.load(tmp_path / "smoker.net").update(pd.DataFrame({"S": ["yes"] * 5}))
    assert np.allclose(net.counts("S"), [[10, 5]]) and round(net.query("S")["yes"], 3) == 0.667


def test_a_file_learned_by_hugin_brings_its_posterior(shared, tmp_path):
    net = bn.load(shared / "networks/formats/hugin-large.net")
    net.save(tmp_path / "model.json")
    counts = bn.load(tmp_path / "model.json").counts("Variable_a_expliquer")
    assert np.allclose(counts, [[140, 12_529]], rtol=1e-5)  # whole cases, as Hugin counted them
    assert np.isfinite(net.interval("Systeme_9", draws=50)).all(axis=None)


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        (".bif", "(a_b, 2)", "(ab, 2)"),
        (".bif", "table 0.", "table 0.x"),
        (".net", '("1" "2");', '("1" "2")}'),
        (".xmlbif", "<TABLE>0.", "<TABLE>7."),
        (".xdsl", "<probabilities>0.", "<probabilities>0.1 0."),
    ],
)
def test_a_fault_is_reported_on_its_own_line(tmp_path, suffix, old, new):
    path = tmp_path / f"model{suffix}"
    AWKWARD.save(path)
    before, found, after = path.read_text().rpartition(old)
    path.write_text(before + new + after, newline="\r\n")
    with pytest.raises(bn.InputError, match=f"line {before.count(chr(10)) + 1}:"):
        bn.load(path)
    assert found


def test_a_missing_file_or_folder_is_an_oserror(tmp_path):
    with pytest.raises(FileNotFoundError):
        bn.load(tmp_path / "absent.bif")
    with pytest.raises(FileNotFoundError, match="model.bif"):
        AWKWARD.save(tmp_path / "absent" / "model.bif")


def test_a_graph_goes_to_networkx_and_back():
    pytest.importorskip("networkx")
    dag = bn.DAG([("A", "B"), ("B", "C")], nodes=["D"], unoriented=[("A", "B")])
    back = bn.DAG.from_networkx(dag.to_networkx())
    assert (back, back.nodes, back.unoriented) == (dag, dag.nodes, dag.unoriented)


WIDE = "".join(
    f"variable v{i} {{ type discrete [2] {{a, b}}; }} probability (v{i}) {{ table .5 .5; }}\n"
    for i in range(40)
)
WIDE += "variable c { type discrete [2] {a, b}; }\n"
WIDE += f"probability (c | {', '.join(f'v{i}' for i in range(40))}) {{ default .5 .5; }}"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("wide.bif", WIDE, "line 42.*2,199,023,255,552 cells"),
        ("deep.json", "[" * 100_000, "nesting"),
        ("open.xml", "<BIF>" * 100_000, "not well-formed"),
        ("deep.xml", "<BIF>" * 200_000 + "</BIF>" * 200_000, "line 1.*needs one <network>"),
        ("laughs.xdsl", '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><a>&y;</a>', "entity"),
        ("outside.xml", '<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]><a>&x;</a>', "entity"),
        ("comments.bif", "/* " * 300_000, "no variable"),
        ("quotes.net", '"\\' * 300_000, "line 1"),
        ("brackets.bif", "probability (a) { " + "(" * 300_000, "line 1"),
    ],
    ids=lambda value: value[:12],
)
def test_oversized_files_are_refused_quickly(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    start = time.process_time()
    with pytest.raises(bn.InputError, match=cause):
        bn.load(tmp_path / name)
    assert time.process_time() - start < 2


def mutated(content, rng):
    """`content` after one to three random edits of its tokens or bytes."""
    tokens = re.findall(rb"[\w.+-]+|\s+|.", content, re.S)
    odd = b'nan inf -1 0 1e999 1e308 null true [] {} "x" \xff \x00 /* % & 99999999999'.split()
    for _ in range(rng.randint(1, 3)):
        at, size = rng.randrange(len(tokens)), rng.choice([1, 1, 1, 2, 8, 40])
        tokens[at : at + size] = rng.choice(
            [[b""], [rng.choice(tokens)], [rng.choice(odd)], tokens[at : at + size] * 2]
        )
    return b"".join(tokens)


def mutants_that_load(path):
    """The models that load from mutations of the file at `path`. The rest must name a line."""
    content, rng, refusals = path.read_bytes(), random.Random(0), 0
    for _ in range(MUTATIONS):
        path.write_bytes(mutated(content, rng))
        try:
            model = bn.load(path)
        except bn.InputError as error:
            assert re.search(r"line \d+", str(error)), error
            refusals += 1
        else:
            yield model
    assert refusals > MUTATIONS / 10


def fitted(columns, arcs):
    return bn.fit(bn.DAG(arcs), bn.datasets.load("penguins")[columns])


@pytest.mark.parametrize(
    ("suffix", "make"),
    [(suffix, lambda: AWKWARD) for suffix in SUFFIXES]
    + [
        (".json", lambda: fitted(["species", "island"], [("species", "island")])),
        (".json", lambda: fitted(["species", "sex"], [("sex", "species")])),
        (".json", lambda: fitted(["sex", "body_mass_g"], [("sex", "body_mass_g")])),
    ],
    ids=[*SUFFIXES, "posterior", "gaps", "mixed"],
)
def test_a_mutated_file_is_a_network_or_our_error_with_a_line(tmp_path, suffix, make):
    make().save(path := tmp_path / f"model{suffix}")
    for net in mutants_that_load(path):
        for node, states in zip(net.dag.nodes, net.variables.states, strict=True):
            assert states is None or np.allclose(net.cpt(node).sum(axis=1), 1)
