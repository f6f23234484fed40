"""Files that other tools saved: each against a peer or a sum by hand, and under mutation."""

import re
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from test_model_files import AWKWARD, mutants_that_load

import bayesnb as bn


@pytest.fixture
def other(shared):
    return lambda name: bn.load(shared / "networks/others" / name)


@pytest.fixture
def opened(tmp_path):
    def load(suffix, text, encoding="utf-8"):
        (path := tmp_path / f"model{suffix}").write_bytes(text.encode(encoding))
        return bn.load(path)

    return load


def test_asia_as_uai_is_asia_as_bif(shared, other):
    net, asia = other("asia.uai"), bn.load(shared / "networks/asia.bif")
    names = ["asia", "smoke", "bronc", "lung", "tub", "either", "dysp", "xray"]
    ours = net.query([str(i) for i in range(8)]).to_numpy()
    assert np.allclose(ours, asia.query(names).to_numpy())


def test_small_files_by_hand(other):
    assert np.isclose(other("ba.dsc").query("A")["0"], 0.75 * 0.5 + 0.25 * 0.25)
    rain = 0.6 * 0.8 + 0.4 * 0.1
    assert np.isclose(other("slippery.xbif").query("slippery_road")["true"], 0.7 * rain)
    joint = np.array([0.1, 0.2, 0.4, 0.2, 0.1]) * [0.9707, 0.9241, 0.8176, 0.6255, 0.3775]
    assert np.allclose(other("irt5.dne").query("Theta", {"Item_1": "Right"}), joint / joint.sum())


def test_noisy_nodes_by_hand(other):
    table = other("noisy-or.xdsl").cpt("LungCancer")["False"]
    assert np.isclose(table["True", "False", "True", "False"], 0.39 * 0.85 * 0.99)
    table = other("noisy-max.xdsl").cpt("LungCancer")
    # BadDiet's strengths are 0 2 1, so Medium is the state without effect and Bad has row two.
    assert np.allclose(table.loc["False", "False", "False", "Medium"], [0.005, 0.015, 0.98])
    row = table.loc["OnePack", "False", "False", "Bad"]
    assert np.allclose(row[["No", "Malignant"]], [0.75 * 0.65 * 0.98, 1 - 0.89 * 0.87 * 0.995])


def test_continuous_nodes_by_hand(other):
    given = other("gaussian.net").query("GaussianVar0", {"ClassVar": "1.0"})
    assert np.allclose([given.mean(), given.std() ** 2], [-16.8341, 1.17688])
    latent = other("mixed.net").query("LatentVar1")
    expected = [-0.0543007 - 0.302348 * 0.00339091, 2.25704 + 0.302348**2 * 0.244397]
    assert np.allclose([latent.mean(), latent.std() ** 2], expected)


def test_temporal_nodes_by_the_forward_algorithm(other):
    belief, step = np.array([0.7, 0.3]), np.array([[0.7, 0.3], [0.3, 0.7]])
    belief = ((belief @ step) * [0.9, 0.2] @ step @ step) * [0.1, 0.8] @ step
    given = {"Location": "Pittsburgh", "Umbrella[1]": "true", "Umbrella[3]": "false"}
    assert np.allclose(other("temporal.xdsl").query("Rain[4]", given), belief / belief.sum())
    days = pd.DataFrame({"Location": "Pittsburgh", "Umbrella": [None, "true", None, "false"]})
    assert np.allclose(other("temporal.xdsl").forecast("Rain", days), [belief / belief.sum()])
    sahara = other("temporal.xdsl").unroll(50).query("Rain[49]", {"Location": "Sahara"})
    assert np.isclose(sahara["true"], 0.01 / (0.01 + 0.999))


def test_influence_diagrams_by_hand(shared, other):
    success = 0.2 * 0.3 + 0.7 * 0.2 + 0.1 * 0.1
    values = other("invest.xdsl").solve().expected_utilities("Invest")
    assert np.allclose(values, [[15_000 * success - 5000, 500]])
    # In this file Tier2 lifts a low skill from 0.2 to 0.5, and does nothing for a high one.
    untested = 5 * (0.35 * 0.2 + 0.65 * 0.1)
    tested = untested - 0.1 + 0.35 * 0.9 * (5 * 0.3 - 1) - 0.65 * 0.15
    values = other("cost-of-testing.dne").solve().expected_utilities("Test")
    assert np.allclose(values, [[tested, untested]])
    pinball = bn.load(shared / "networks/formats/pinball-decisions.xdsl").solve()
    assert np.isclose(pinball.expected_utility, 0.25 * 490 + 0.75 * 205)


def test_a_diagram_in_percent_agrees_with_pyagrum(shared, other):
    gum = pytest.importorskip("pyagrum")
    theirs = gum.loadID(str(shared / "networks/others/decision.bifxml"))
    for i in filter(theirs.isChanceNode, theirs.nodes()):
        theirs.cpt(i).normalizeAsCPT()
    engine = gum.ShaferShenoyLIMIDInference(theirs)
    engine.makeInference()
    assert np.isclose(other("decision.bifxml").solve().expected_utility, engine.MEU()["mean"])


BNLEARN = {
    ".bif": """network unknown { }
variable M. Work { type discrete [ 2 ] { no, yes }; }
variable P. Work { type discrete [ 2 ] { no, yes }; }
variable Pressure { type discrete [ 2 ] { <140, >140 }; }
probability ( P. Work ) { table 0.4, 0.6; }
probability ( Pressure ) { table 1.0000001, -1e-7; }
probability ( M. Work | P. Work, Pressure ) {
  (no, <140) 0.1, 0.9; (yes, <140) 0.2, 0.8; (no, >140) 0.3, 0.7; (yes, >140) 0.4, 0.6; }""",
    ".dsc": """belief network "unknown"
node M. Work { type : discrete [ 2 ] = { "no", "yes" }; }
node P. Work { type : discrete [ 2 ] = { "no", "yes" }; }
node Pressure { type : discrete [ 2 ] = { "<140", ">140" }; }
probability ( P. Work ) { 0.4, 0.6; }
probability ( Pressure ) { 1.0000001, -1e-7; }
probability ( M. Work | P. Work, Pressure ) {
  (0, 0) : 0.1, 0.9; (1, 0) : 0.2, 0.8; (0, 1) : 0.3, 0.7; (1, 1) : 0.4, 0.6; }""",
    ".net": """net { }
node M. Work { states = ( "no" "yes" ); }
node P. Work { states = ( "no" "yes" ); }
node Pressure { states = ( "<140" ">140" ); }
potential ( P. Work ) { data = ( 0.4 0.6 ); }
potential ( Pressure ) { data = ( 1.0000001 -1e-7 ); }
potential ( M. Work | P. Work Pressure ) { data = (((0.1 0.9)(0.3 0.7))((0.2 0.8)(0.4 0.6))) ; }""",
}


@pytest.mark.parametrize("suffix", BNLEARN)
def test_names_with_spaces_and_rounding_below_zero(opened, suffix):
    net = opened(suffix, BNLEARN[suffix])
    assert net.cpt("M. Work").loc[("no", ">140"), "no"] == 0.3
    assert net.query("Pressure").tolist() == [1, 0]
    with pytest.raises(bn.InputError, match="negative"):
        opened(suffix, BNLEARN[suffix].replace("-1e-7", "-1e-3"))


NOTED = {
    ".bif": 'variable A { type discrete [2] { Größe, b }; property "one // and\ntwo"; }'
    "probability (A) { table .5 .5; } // café",
    ".net": 'class C { node A { label = "9% of\nit"; states = ("Größe" "b"); } potential (A) {} }',
    ".dne": 'bnet N { node A { statetitles = ("Größe", "b"); comment = "one; \\\ntwo}";'
    "probs = (.5, .5); }; };",
    ".xbif": '<?xml version="1.0" encoding="UTF-8"?><BIF><NETWORK><VARIABLE><NAME>A</NAME>'
    "<OUTCOME>Größe</OUTCOME><OUTCOME>b</OUTCOME></VARIABLE>"
    "<DEFINITION><FOR>A</FOR><TABLE>.5 .5</TABLE></DEFINITION></NETWORK></BIF>",
}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("suffix", NOTED)
def test_code_pages_and_line_breaks_in_strings(opened, suffix, encoding):
    assert opened(suffix, NOTED[suffix], encoding).states("A") == ("Größe", "b")


def test_a_mixed_network_survives_hugins_format(tmp_path):
    rows = bn.datasets.load("penguins").dropna().rename(columns={"body_mass_g": "mass, in g"})
    arcs = [("bill_length_mm", "mass, in g"), ("sex", "mass, in g"), ("species", "mass, in g")]
    net = bn.fit(bn.DAG([*arcs, ("species", "bill_length_mm")]), rows, nodes="conjugate")
    net.save(tmp_path / "model.net")
    back = bn.load(tmp_path / "model.net")
    assert back.dag == net.dag and back.equation("mass, in g").equals(net.equation("mass, in g"))
    with pytest.raises(bn.InputError, match="set to one value"):
        net.do({"bill_length_mm": 40}).save(tmp_path / "model.net")


def test_pyagrums_uai_files_are_read_in_its_order(tmp_path):
    gum = pytest.importorskip("pyagrum")
    theirs = gum.fastBN("A[2]->C[4]<-B[3]")
    gum.saveBN(theirs, str(tmp_path / "theirs.uai"))
    with pytest.warns(bn.Notice, match="pyAgrum"):
        found = bn.load(tmp_path / "theirs.uai").query("1", {"0": 1, "2": 0})
    assert np.allclose(found, theirs.cpt("C").extract({"A": 1, "B": 0}).toarray(), atol=1e-5)


def test_a_later_agrum_is_not_assumed_to_have_changed_its_order(tmp_path, opened):
    gum = pytest.importorskip("pyagrum")
    gum.saveBN(gum.fastBN("A{a0|a1}->C{c0|c1}<-B{b0|b1|b2}"), str(tmp_path / "theirs.xdsl"))
    text = (tmp_path / "theirs.xdsl").read_text()
    with warnings.catch_warnings(action="error"):
        known = opened(".xdsl", re.sub(r"aGrUM [\d.]+", "aGrUM 3.3.1", text))
    with pytest.warns(bn.Notice, match="later than 3.3.1"):
        later = opened(".xdsl", re.sub(r"aGrUM [\d.]+", "aGrUM 4.0.0", text))
    assert later.cpt("C").equals(known.cpt("C"))


def test_noisy_nodes_are_written_as_such(tmp_path):
    causes = {"Cold": {"no": "none", "yes": [0.6, 0.3, 0.1]}}
    causes["Flu"] = {"bad": "high", "no": "none", "slight": [0.5, 0.5, 0]}
    tables = {"Cold": {"no": 0.9, "yes": 0.1}, "Flu": {"bad": 0.1, "no": 0.7, "slight": 0.2}}
    tables["Fever"] = bn.noisy_max(["none", "mild", "high"], causes, [0.9, 0.1, 0])
    tables["Bed"] = bn.noisy_or({"Fever": {"none": 0, "mild": 0.3, "high": 0.9}, "Cold": 0.2})
    net = bn.DiscreteNetwork.from_tables(tables)
    net.save(tmp_path / "model.xdsl")
    back = bn.load(tmp_path / "model.xdsl")
    assert (tmp_path / "model.xdsl").read_text().count("<noisymax") == 2
    for name in tables:
        pd.testing.assert_frame_equal(back.cpt(name), net.cpt(name), atol=1e-14)


TWO = '<state id="a"/><state id="b"/>'
XDSL = f"""<smile><nodes><cpt id="A">{TWO}<probabilities>.4 .6</probabilities></cpt>
<decision id="D">{TWO}<parents>A</parents></decision>
<noisymax id="N">{TWO}<parents>A D</parents><strengths>0 1 1 0</strengths>
<parameters>.5 .5 0 1 .2 .8 0 1 0 1</parameters></noisymax>
<utility id="U"><parents>N</parents><utilities>10 0</utilities></utility>
<utility id="V"><parents>D</parents><utilities>0 -1</utilities></utility>
<mau id="M"><parents>U V</parents><weights>2 3</weights></mau></nodes></smile>"""
TEMPORAL = f"""<smile><nodes>
<cpt id="A" dynamic="anchor">{TWO}<probabilities>.4 .6</probabilities></cpt>
<cpt id="X" dynamic="plate">{TWO}<parents>A</parents><probabilities>1 0 0 1</probabilities></cpt>
<cpt id="Z" dynamic="terminal">{TWO}<parents>X</parents><probabilities>1 0 0 1</probabilities></cpt>
</nodes><dynamic numslices="4">
<cpt id="X" order="1"><parents>X</parents><probabilities>0 1 1 0</probabilities></cpt>
</dynamic></smile>"""
NETICA = """bnet N { node A { discrete = FALSE; levels = (9, 5, 0); probs = (.4, .6); };
node B { states = (a, b); levels = (1, 2); parents = (A); functable = (2, 1); };
node D { kind = DECISION; numstates = 2; parents = (B); };
node U { kind = UTILITY; parents = (A, D); functable = ((1, 0), (0, 2)); }; };"""
HUGIN = """class C { inputs = (); node A { states = ("a" "b"); } continuous node X { }
continuous node Y { } potential (A) { data = (1 3); } potential (X) { data = normal (0, 1); }
potential (Y | A X) { data = (normal (1 + 2 * X, 0.5) normal (-X, 4)); } }"""
UAI = "BAYES\n3\n2 3 2\n3\n1 0\n2 0 1\n1 2\n2 0.4 0.6\n6 0.1 0.2 0.7 0.3 0.3 0.4\n2 1 0"


def test_weighted_utilities_anchors_and_levels(opened):
    assert np.isclose(opened(".xdsl", XDSL).solve().expected_utility, 0.4 * 10 + 0.6 * (4 - 3))
    assert np.isclose(opened(".xdsl", TEMPORAL).query("Z")["a"], 0.6)
    assert np.isclose(opened(".dne", NETICA).solve().expected_utility, 0.4 + 0.6 * 2)


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        (".xdsl", XDSL.replace("noisymax", "equation"), "line 3.*equation N"),
        (".xdsl", XDSL.replace("noisymax", "noisyadder"), "noisyadder N"),
        (".xdsl", XDSL.replace("weights", "expressions"), "mau M"),
        (".dne", NETICA.replace("functable = (2, 1)", "delays = (1)"), "time delays of B"),
        (".dne", "bnet N { " + "a { " * 200_000, "line 1"),
        (".dsc", "node A { " + "{" * 300_000, "line 1"),
        (".net", HUGIN + " class B { }", "only one class"),
        (".net", HUGIN.replace("2 * X", "X * X"), "linear"),
        (".uai", "BAYES 2 40000 40000 1", "too short"),
        (".uai", "BAYES 999999999999 2", "ends before"),
    ],
    ids=lambda value: value[:12],
)
def test_what_we_cannot_hold_is_refused_by_name_and_quickly(opened, suffix, text, cause):
    start = time.process_time()
    with pytest.raises(bn.InputError, match=cause):
        opened(suffix, text)
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    ("suffix", "text"),
    [(".xdsl", XDSL), (".xdsl", TEMPORAL), (".dne", NETICA), (".net", HUGIN), (".uai", UAI)]
    + [(".dsc", BNLEARN[".dsc"]), (".json", None), (".xmlbif", None)],
    ids=["decisions", "temporal", "netica", "normals", "uai", "dsc", "json", "xmlbif"],
)
def test_a_mutated_file_is_a_network_or_our_error_with_a_line(tmp_path, suffix, text):
    path = tmp_path / f"model{suffix}"
    if text is None:
        worth = {"U": bn.utility(["M. Work", "D"], lambda work, d: len(work) * d)}
        chosen = bn.DecisionNetwork(AWKWARD.with_precision(5), {"D": [1, 2]}, worth)
        chosen.with_precision({"variable": 3}).save(path)
    else:
        path.write_bytes(text.encode())
    for net in mutants_that_load(path):
        if isinstance(net, bn.DecisionNetwork) and len(net.decisions) < 2:
            assert np.isfinite(net.solve().expected_utility)
        elif isinstance(net, bn.DiscreteNetwork):
            assert all(np.allclose(net.cpt(node).sum(axis=1), 1) for node in net.dag.nodes)


def test_a_temporal_file_with_endless_steps_loads_but_is_not_unrolled(opened):
    net, start = opened(".xdsl", TEMPORAL.replace('"4"', '"99999999"')), time.process_time()
    with pytest.raises(bn.LimitError, match="limit is 100,000"):
        net.unroll(99_999_999)
    assert time.process_time() - start < 2
