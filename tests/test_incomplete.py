"""Tables and graphs from incomplete data, against brute force and through the public calls."""

import itertools
import json
import pickle
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, logsumexp

import bayesnb as bn
from bayesnb.api.networks.fitting import fit_tables
from bayesnb.api.networks.incomplete import search_with_gaps
from bayesnb.engine.base.errors import ConvergenceWarning, InputError, LimitError
from bayesnb.engine.data.dataset import Remote
from bayesnb.engine.io.sources import as_source
from bayesnb.engine.missing import expected_counts
from bayesnb.engine.missing import rows as incomplete_rows
from bayesnb.engine.nodes.dirichlet import flatten_tables
from bayesnb.engine.structure.constraints import Constraints
from bayesnb.networks.missingness import hide

PAIR = bn.DAG([("A", "B")])
NAIVE = bn.DAG([("Vote", "Sex"), ("Vote", "Class")])
ELECTION = bn.datasets.load("election")
GAPPY = hide(ELECTION, 0.3)


def pair(*rows):
    cells = [[None if cell == "?" else int(cell) for cell in row] for row in rows]
    return pd.DataFrame(cells, columns=["A", "B"])


def cells(net):
    return flatten_tables(net.tables.probabilities)


def test_update_equals_one_fit_with_parents_out_of_alphabetical_order():
    rows = ELECTION.rename(columns={"Sex": "Z", "Class": "A"}).sample(frac=1, random_state=0)
    dag = bn.DAG([("Z", "Vote"), ("A", "Vote")])
    stepwise = bn.fit(dag, rows[:400], nodes="conjugate").update(rows[400:])
    pd.testing.assert_frame_equal(
        stepwise.counts("Vote"), bn.fit(dag, rows, nodes="conjugate").counts("Vote")
    )
    assert stepwise.cpt("Vote").index.names == ["Z", "A"]


def test_an_unused_category_keeps_its_prior_mass():
    rows = pd.DataFrame({"A": pd.Categorical(["x", "x", "y"], ["x", "y", "z"])})
    net = bn.fit(bn.DAG([], nodes=["A"]), rows, precision=3)
    assert np.allclose(net.query("A"), [3 / 6, 2 / 6, 1 / 6])


def test_rows_with_gaps_still_count():
    assert bn.fit(PAIR, pair("00", "11", "0?", "0?"), 1e-9).query("A")[0] == pytest.approx(0.75)


@pytest.mark.parametrize("missing", ["em", "exact", "bc"])
def test_the_bounds_do_not_depend_on_the_method(missing):
    net = bn.fit(PAIR, pair("00", "00", "01", "11", "0?", "?0", "?1", "??"), 4, missing=missing)
    assert [bound.loc[0, 0] for bound in net.bounds("B")] == [3 / 8, 3 / 4]
    assert missing != "bc" or net.cpt("B").loc[0, 0] == pytest.approx(3 / 5)


SIZES = {"A": 2, "B": 3, "C": 2}
ROWS = st.lists(
    st.tuples(*(st.integers(-1, c - 1) for c in SIZES.values())), min_size=1, max_size=4
)
ARCS = st.sets(st.sampled_from([("B", "A"), ("A", "C"), ("B", "C")])).map(sorted)


@settings(max_examples=20)
@given(ROWS.filter(lambda rows: 0 < sum(row.count(-1) for row in rows) < 7), ARCS)
def test_the_mixture_its_score_and_the_bounds_equal_brute_force(rows, arcs):
    dag, names = bn.DAG(arcs, nodes=list(SIZES)), list(SIZES)
    columns = zip(names, zip(*rows, strict=True), strict=True)
    frame = pd.DataFrame({v: pd.Categorical.from_codes(c, range(SIZES[v])) for v, c in columns})
    options = [
        range(SIZES[v]) if x < 0 else [x] for row in rows for v, x in zip(names, row, strict=True)
    ]
    logs, means = [], []
    for completion in itertools.product(*options):
        table, log, mean = dict(zip(names, np.reshape(completion, (-1, 3)).T, strict=True)), 0, []
        for node in names:
            family = [*dag.parents(node), node]
            a = np.full([SIZES[v] for v in family], 2.5 / np.prod([SIZES[v] for v in family]))
            b = a.copy()
            np.add.at(b, tuple(table[v] for v in family), 1)
            log += (gammaln(b) - gammaln(a)).sum() - (gammaln(b.sum(-1)) - gammaln(a.sum(-1))).sum()
            mean.append(b / b.sum(-1, keepdims=True))
        logs.append(log)
        means.append(flatten_tables(mean))
    net = bn.fit(dag, frame, 2.5, missing="exact")
    assert np.allclose(cells(net), np.exp(logs - logsumexp(logs)) @ np.array(means))
    assert bn.score(dag, frame, 2.5, missing="exact") == pytest.approx(logsumexp(logs))
    lower, upper = zip(*(map(np.asarray, net.bounds(node)) for node in names), strict=True)
    assert np.allclose(
        [flatten_tables(lower), flatten_tables(upper)], [np.min(means, 0), np.max(means, 0)]
    )


def test_em_reaches_the_maximum_that_a_general_optimiser_finds():
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    codes = np.array([GAPPY[name].cat.codes for name in NAIVE.nodes]).T
    kinds, n = np.unique(codes, axis=0, return_counts=True)
    masks = [np.vstack([np.eye(c), np.ones(c)])[kinds[:, i]] for i, c in enumerate([4, 2, 3])]

    def tables(x):
        parts = zip(np.split(x, [4, 12]), [4, 2, 3], strict=True)
        return [log_softmax(part.reshape(-1, c), axis=1) for part, c in parts]

    def loss(x):
        vote, sex, social = map(np.exp, tables(x))
        p = np.einsum("v,vs,vc,rv,rs,rc->r", vote[0], sex, social, *masks)
        return -(n @ np.log(p) + sum(t.sum() / t.size for t in tables(x)))

    best, net = minimize(loss, np.zeros(24)), bn.fit(NAIVE, GAPPY, sweeps=1, nodes="conjugate")
    assert np.allclose(cells(net), np.exp(flatten_tables(tables(best.x))), atol=1e-4)
    assert net.posterior.report.trace[-1] == pytest.approx(-best.fun)
    assert (np.diff(net.posterior.report.trace) > -1e-9).all()
    assert all(np.isclose(net.counts(node).sum().sum(), 870) for node in NAIVE.nodes)


def test_weights_act_as_repeated_rows_however_large():
    table = GAPPY.astype(object).value_counts(dropna=False).rename("n").reset_index()
    table = table.astype(GAPPY.dtypes)
    nets = [bn.fit(NAIVE, table.assign(n=table["n"] * k), k, weights="n") for k in (1, 10**8)]
    plain = bn.fit(NAIVE, GAPPY, nodes="conjugate")
    sds = [net.posterior.draw(2000)[2][:, 1, 2].std() for net in (plain, *nets)]
    assert all(np.allclose(cells(net), cells(plain), atol=1e-5) for net in nets)
    assert np.allclose([sds[1], sds[2] * 1e4], sds[0], rtol=0.15)


def test_a_huge_table_of_frequencies_gains_no_arcs_from_sampling_noise():
    states = itertools.product([0, 1, None], repeat=3)
    table = pd.DataFrame(states, columns=["A", "B", "C"])
    table["n"] = 1e9 * table.fillna(2).map({0: 0.2, 1: 0.5, 2: 0.3}.get).prod(axis=1)
    assert not bn.search(table, weights="n", nodes="conjugate").arcs


def chain_rows(n):
    rng = np.random.default_rng(0)
    flips = rng.random((n, 4)) < [0.5, 0.15, 0.15, 0.15]
    return pd.DataFrame(flips.cumsum(axis=1) % 2, columns=list("ABCD"))


def test_a_table_with_no_complete_row_is_learned_from():
    rows = chain_rows(2000)
    rows = rows.mask(np.arange(2000)[:, None] % 4 == np.arange(4))
    net = bn.learn(rows, sweeps=1, nodes="conjugate")
    assert rows.dropna().empty
    assert net.dag.distance(bn.DAG([("A", "B"), ("B", "C"), ("C", "D")])) == 0
    assert net.query("C", {"B": 1})[1] == pytest.approx(0.85, abs=0.04)


def test_a_column_that_is_never_observed_keeps_its_prior_and_gets_no_arc():
    rows = hide(chain_rows(300), 0.2).assign(Z=pd.Categorical([None] * 300, ["u", "v"]))
    net = bn.learn(rows, precision=2)
    assert not any("Z" in arc for arc in net.dag.arcs)
    assert np.allclose(net.interval("Z").loc["u"], [0.5, 0.025, 0.975], atol=0.03)


def test_a_fit_that_stops_early_says_so():
    with pytest.warns(ConvergenceWarning, match="max_iterations"):
        assert not bn.fit(
            NAIVE, GAPPY, max_iterations=1, sweeps=1, nodes="conjugate"
        ).posterior.report.converged


def test_an_update_weighs_old_cases_by_what_they_showed():
    old, new = hide(ELECTION, 0.9, ["Class"]), ELECTION.sample(80, random_state=0)
    stepwise = bn.fit(NAIVE, old, sweeps=1, nodes="conjugate").update(new, sweeps=1)
    assert np.allclose(
        cells(stepwise), cells(bn.fit(NAIVE, pd.concat([old, new]), sweeps=1, nodes="conjugate"))
    )


def test_a_belief_outlasts_an_update_and_a_file(tmp_path):
    options = {"missing": "bc", "belief": {"Vote": {"Labour": 1}}}
    bn.fit(NAIVE, GAPPY[:400], nodes="conjugate", **options).save(tmp_path / "net.json")
    stepwise = bn.load(tmp_path / "net.json").update(GAPPY[400:])
    assert np.allclose(cells(stepwise), cells(bn.fit(NAIVE, GAPPY, nodes="conjugate", **options)))


def test_a_label_first_seen_after_gaps_leaves_true_bounds():
    first, more = pair("00", "11", "?0", "0?", "??"), pair("22", "?1")
    stepwise = bn.fit(PAIR, first, sweeps=4, nodes="conjugate").update(more, sweeps=4)
    batch = bn.fit(PAIR, pd.concat([first, more]), sweeps=4, nodes="conjugate")
    assert (stepwise.bounds("B")[0] <= batch.bounds("B")[0] + 1e-12).all().all()
    assert (stepwise.bounds("B")[1] >= batch.bounds("B")[1] - 1e-12).all().all()


def test_a_saved_model_gives_the_same_intervals_and_bounds(tmp_path):
    net = bn.fit(NAIVE, GAPPY, nodes="conjugate")
    net.save(tmp_path / "net.json")
    loaded = bn.load(tmp_path / "net.json")
    pd.testing.assert_frame_equal(loaded.interval("Class"), net.interval("Class"))
    assert np.array_equal(loaded.bounds("Sex"), net.bounds("Sex"))
    assert loaded.posterior.gaps.tolist() == GAPPY.isna().sum().tolist()
    assert len(json.dumps(net.posterior.to_plain())) < 20_000


@dataclass
class Parts:
    """Parts that count the passes over them, and send their work through pickle."""

    pieces: list
    passes: list = field(default_factory=list)

    def __iter__(self):
        return iter(self.pieces)

    def through(self, function):
        return Parts(list(map(pickle.loads(pickle.dumps(function)), self.pieces)), self.passes)

    def reduce(self, statistic, merge):
        self.passes.append(statistic)
        statistic, merge = pickle.loads(pickle.dumps((statistic, merge)))
        return reduce(merge, map(statistic, self.pieces))


def in_parts(whole):
    pieces = [whole.take(rows) for rows in np.array_split(np.arange(len(whole)), 5)]
    return Remote(whole.variables, whole.total, whole.gaps, Parts(pieces))


def test_partitions_give_the_very_same_posterior_and_graph():
    whole = as_source(hide(chain_rows(600), 0.3))
    free = Constraints.build(whole.variables)
    graph = search_with_gaps(whole, free)
    assert search_with_gaps(in_parts(whole), free).arcs == graph.arcs
    here, there = (fit_tables(graph, source, sweeps=8) for source in (whole, in_parts(whole)))
    assert here.to_plain() == there.to_plain()


def test_em_on_rows_too_many_to_gather_takes_one_pass_an_iteration(monkeypatch):
    monkeypatch.setattr(incomplete_rows, "GATHERED_CELLS", 0)
    whole = as_source(pd.concat([ELECTION[:300], GAPPY]))  # the first part has no gap
    parts = in_parts(whole)
    there = fit_tables(NAIVE, parts, sweeps=3)
    assert len(parts.parts.passes) == there.report.iterations + 3 + 4
    assert np.allclose(
        flatten_tables(there.counts), flatten_tables(fit_tables(NAIVE, whole, sweeps=1).counts)
    )
    whole = as_source(hide(chain_rows(600), 0.3))
    free = Constraints.build(whole.variables)
    found = [bn.DAG.of(search_with_gaps(source, free)) for source in (whole, in_parts(whole))]
    assert found[0].distance(found[1]) == 0


def test_a_graph_too_wide_for_exact_inference_is_still_learned():
    rng = np.random.default_rng(0)
    roots = rng.integers(2, size=(24, 400))
    pairs = list(itertools.combinations(range(24), 2))
    children = {f"{a}&{b}": (roots[a] & roots[b]) ^ (rng.random(400) < 0.2) for a, b in pairs}
    arcs = [(parent, f"{a}&{b}") for a, b in pairs for parent in (a, b)]
    rows = pd.DataFrame(dict(enumerate(roots)) | children)
    rows.loc[:99, list(range(24))] = np.nan
    net = bn.fit(bn.DAG(arcs), rows, sweeps=1, nodes="conjugate")
    assert net.posterior.report.converged and not net.posterior.report.trace
    tables = np.mean([net.cpt(child)[1] for child in children], axis=0)
    assert np.allclose(tables, [0.2, 0.2, 0.2, 0.8], atol=0.02)


def test_learning_works_when_no_graph_is_narrow_enough(monkeypatch):
    monkeypatch.setattr(expected_counts, "exact_is_affordable", lambda *_: False)
    net = bn.learn(hide(chain_rows(1000), 0.3), sweeps=2, nodes="conjugate")
    assert net.dag.distance(bn.DAG([("A", "B"), ("B", "C"), ("C", "D")])) == 0
    assert net.query("C", {"B": 1})[1] == pytest.approx(0.85, abs=0.05)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"missing": "drop"}, InputError, "missing must be"),
        ({"draws": 10}, InputError, 'belongs to missing="gibbs"'),
        ({"restarts": 0}, InputError, "restarts"),
        ({"missing": "exact"}, LimitError, "completions"),
        ({"missing": "gibbs", "draws": 10**9}, LimitError, "draws"),
        ({"sweeps": 10**9}, LimitError, "sweeps"),
        ({"latent": {"Z": 2}}, InputError, "'Z'"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        bn.fit(NAIVE, GAPPY, nodes="conjugate", **options)


def test_house_votes_use_every_row_and_beat_the_mode(shared):
    votes = bn.read_table(shared / "networks" / "house-votes.csv")
    gappy = hide(votes, 0.15)
    net = bn.learn(gappy, sweeps=1, nodes="conjugate")
    assert all(np.isclose(net.counts(node).sum().sum(), 436) for node in votes)
    hidden, truth = (gappy.isna() & votes.notna()).to_numpy(), votes.to_numpy(object)
    guesses = net.impute(gappy), gappy.fillna(gappy.mode().iloc[0])
    ours, by_mode = ((guess.to_numpy(object)[hidden] == truth[hidden]).mean() for guess in guesses)
    assert ours > by_mode + 0.15


def test_heavy_gaps_in_remote_rows_take_few_passes_and_keep_their_spread(monkeypatch):
    whole = as_source(hide(ELECTION, 0.65))
    here = fit_tables(NAIVE, whole, precision=12, missing="gibbs")
    monkeypatch.setattr(incomplete_rows, "GATHERED_CELLS", 0)
    remote = in_parts(whole)
    there = fit_tables(NAIVE, remote, precision=12)
    assert len(remote.parts.passes) <= there.report.iterations + 4 + 24
    ratio = there.draw(2000)[2].std(axis=0) / here.draw(2000)[2].std(axis=0)
    assert 0.85 < ratio.mean() < 1.15


@pytest.mark.parametrize(
    ("options", "message"), [({"missing": "exact"}, "completions"), ({"draws": 50}, "belongs to")]
)
def test_learn_refuses_a_fit_before_it_searches(monkeypatch, options, message):
    monkeypatch.delattr("bayesnb.api.networks.problem.Problem.search")
    with pytest.raises(InputError, match=message):
        bn.learn(GAPPY, nodes="conjugate", **options)


def test_a_network_learns_after_an_intervention():
    rows, setting = chain_rows(600), {"B": 1}
    dag = bn.DAG([("A", "B"), ("B", "C"), ("C", "D")])
    first = bn.fit(dag, rows[:100], nodes="conjugate")
    done = first.do(setting)
    assert np.allclose(cells(done.update(rows[100:])), cells(first.update(rows[100:]).do(setting)))
    trial = done.sample(500)
    trial["B"], trial["D"] = None, hide(trial, 0.5)["D"]
    after = done.update(trial)
    assert after.query("B")[1] == 1
    added = after.counts("C") - done.counts("C")
    assert np.allclose(added, [[0, 0], trial["C"].value_counts(sort=False)])
    with pytest.raises(InputError, match="sets 'B'.*Update the network first"):
        done.update(hide(rows, 0.2))


@pytest.mark.parametrize("seed", range(4))
def test_k2_finds_an_arc_that_the_gaps_dilute(seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(2, size=400)
    rows = pd.DataFrame({"A": a, "B": a ^ (rng.random(400) < 0.2)}).mask(rng.random((400, 2)) < 0.5)
    assert (
        bn.score([("A", "B")], rows, nodes="conjugate")
        > bn.score(bn.DAG([], ["A", "B"]), rows, nodes="conjugate") + 5
    )
    assert bn.search(rows, "k2", nodes="conjugate").arcs == (("A", "B"),)


def test_an_intervention_elsewhere_keeps_a_belief():
    rows = pd.DataFrame({"A": [*"aabb"] * 5, "B": ["u", "v", None, None] * 5, "D": "d"})
    net = bn.fit([("A", "B"), ("A", "D")], rows, missing="bc", belief={"B": {"u": 1, "v": 0}})
    assert np.allclose(net.do({"D": "d"}).update(rows).cpt("B"), net.update(rows).cpt("B"))


def test_a_variable_with_one_state_and_gaps():
    rows = pd.DataFrame({"S": "s", "B": [*"uvvu"], "X": [0.1, 1.2, 0.5, 2.3]})
    gappy = rows.mask((rows.index == 0)[:, None] & [True, True, False])
    assert np.allclose(bn.fit([("S", "B")], gappy, nodes="conjugate").bounds("S"), 1)
    net = bn.fit([("S", "B"), ("B", "X")], rows, nodes="conjugate")
    expected = [net.probability(row.dropna(), log=True) for _, row in gappy.iterrows()]
    assert np.allclose(net.log_probability(gappy), expected)


@pytest.mark.parametrize("call", [bn.arc_probabilities, bn.draw_graphs, bn.average_networks])
def test_a_misspelt_option_is_named_with_gaps_too(call):
    with pytest.raises(bn.InputError, match="max_parent"):
        call(pd.DataFrame({"A": [*"abab"], "B": ["u", "v", None, "u"]}), max_parent=1)
