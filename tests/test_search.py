"""Scores, searches and arc probabilities, against brute force, peers and reference values."""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from functools import cache, reduce
from itertools import combinations, product
from math import lgamma, prod

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import bayesnb as bn
from bayesnb.api.networks.graph_chains import sample_graphs
from bayesnb.api.networks.graph_posterior import GraphPosterior
from bayesnb.api.networks.models import read_problem
from bayesnb.api.networks.options import Options
from bayesnb.api.networks.searching import METHODS, best_graph
from bayesnb.engine.data.dataset import Dataset, Remote
from bayesnb.engine.data.variables import Variables
from bayesnb.engine.graph.dag import Graph, padded
from bayesnb.engine.io.sources import as_source
from bayesnb.engine.nodes.categorical import CPTs
from bayesnb.engine.statistics import counts
from bayesnb.engine.structure import bde_terms as set_terms
from bayesnb.engine.structure import candidates, regrowing, set_memory
from bayesnb.engine.structure.constraints import Constraints
from bayesnb.engine.structure.score import graph_score
from bayesnb.engine.structure.table_score import TableScore
from bayesnb.networks.averaging import exact_arcs
from bayesnb.networks.score import BDe
from bayesnb.networks.search import with_graph_prior

SEEDS = st.integers(0, 2**32)


def simulated(size, rows, seed=0, parents=3, states=2):
    return bn.random_network(size, parents, states, seed).sample(rows, seed=seed)


def equation_19(coded, child, parents, precision):
    sizes, rows, cells = coded.variables.sizes.tolist(), Counter(), Counter()
    weights = np.ones(len(coded)) if coded.weights is None else coded.weights
    for weight, *case in zip(weights, *(coded.columns[v] for v in (child, *parents)), strict=True):
        cells[tuple(case)] += weight
        rows[tuple(case[1:])] += weight

    def rising(a, counts):
        return sum(lgamma(a + n) - lgamma(a) for n in counts.values())

    a = precision / prod(sizes[p] for p in parents)
    return rising(a / sizes[child], cells) - rising(a, rows)


@cache
def every_graph(n):
    graphs = []
    for choice in product(*[[[], [(a, b)], [(b, a)]] for a, b in combinations(range(n), 2)]):
        with suppress(bn.InputError):
            graphs.append(bn.DAG(sum(choice, []), range(n)))
    return graphs


def random_rules(rng, n):
    """Consistent constraints of all four kinds, by position, and a test of a graph against them."""
    order = rng.permutation(n).tolist()
    forward = list(combinations(order, 2))
    required = [arc for arc in forward if rng.random() < 0.5 / n]
    arcs = forward + [arc[::-1] for arc in forward]
    forbidden = [arc for arc in arcs if arc not in required and rng.random() < 0.15]
    tiers = [[v for v in part if rng.random() < 0.6] for part in (order[: n // 2], order[n // 2 :])]
    most = max([int(rng.integers(1, 4)), *Counter(child for _, child in required).values()])

    def obeyed(graph):
        banned = {*forbidden, *product(tiers[1], tiers[0])}
        within = max(map(len, graph.parent_ids)) <= most
        return within and set(required) <= set(graph.arcs) and banned.isdisjoint(graph.arcs)

    return {
        "required": required,
        "forbidden": forbidden,
        "order": tiers,
        "max_parents": most,
    }, obeyed


class CountedParts:
    """Rows that can be read only part by part, and that count the passes."""

    def __init__(self, coded, parts):
        self.parts = [coded.take(rows) for rows in np.array_split(np.arange(len(coded)), parts)]
        self.passes = 0

    def reduce(self, statistic, merge):
        self.passes += 1
        return reduce(merge, map(statistic, self.parts))


def in_parts(coded, parts):
    return Remote(coded.variables, coded.total, coded.gaps, CountedParts(coded, parts))


def test_scores_match_bnlearn(shared):
    for case in json.loads((shared / "networks/expected.json").read_text())["scores"]:
        rows = bn.read_table(shared / "networks" / case["file"])
        found = bn.score(bn.DAG(case["arcs"], rows.columns), rows, case["precision"])
        assert found == pytest.approx(case["log_evidence"], abs=1e-6)


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([1, 40, 900]), st.sampled_from([1e-3, 1, 50]))
def test_any_batch_of_families_follows_equation_19(seed, rows, precision):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 2, 3, 5, 33, 120], 7).tolist()
    variables = Variables(tuple(range(7)), tuple(tuple(range(size)) for size in sizes))
    columns = tuple((size * rng.random(rows) ** 3).astype(np.int16) for size in sizes)
    kinds = None, rng.integers(1, 70, rows) * 1.0, rng.choice([1, 0.2], rows), rng.random(rows)
    coded = Dataset(variables, columns, kinds[seed % 4])
    families = [rng.permutation(7)[: rng.integers(1, 8)].tolist() for _ in range(2 + seed % 11)]
    families += [families[0][:-1] + [v] for v in range(7) if v not in families[0]]
    found = BDe(coded, precision)(
        np.array([f[0] for f in families]), padded([f[1:] for f in families])
    )
    expected = [equation_19(coded, f[0], f[1:], precision) for f in families]
    assert found == pytest.approx(expected, rel=1e-10, abs=1e-7)


def test_a_family_too_large_for_a_table_is_scored_but_not_fitted():
    rows = pd.DataFrame(np.random.default_rng(0).integers(10, size=(100, 13))).add_prefix("x")
    rows = pd.concat([rows, rows[:30]])
    dag, coded = bn.DAG([(name, "x0") for name in rows.columns[1:]], rows.columns), as_source(rows)
    expected = sum(equation_19(coded, v, own, 1) for v, own in enumerate(dag.parent_ids))
    assert bn.score(dag, rows, nodes="conjugate") == pytest.approx(expected, rel=1e-12)
    with pytest.raises(bn.LimitError, match="10,000,000,000,000 cells"):
        bn.fit(dag, rows, nodes="conjugate")


def test_more_configurations_than_a_float_can_count():
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40, 1201)))
    found = BDe(as_source(rows))(np.array([0]), padded([range(1, 1201)]))
    assert found[0] == pytest.approx(-40 * np.log(2))


def test_the_memory_of_sets_can_start_afresh(monkeypatch):
    rows = simulated(14, 300)
    expected = bn.search(rows, nodes="conjugate")
    monkeypatch.setattr(set_memory, "REMEMBERED_SETS", 50)
    assert bn.search(rows, nodes="conjugate") == expected


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([5, 60, 200_000]), st.sampled_from(["uniform", "sparse", 0.2]))
def test_exact_methods_equal_brute_force(seed, cases, graph_prior):
    rng = np.random.default_rng(seed)
    rows = simulated(4, min(cases, 500), seed, states=2 + seed % 2).set_axis(range(4), axis=1)
    source = as_source(rows.assign(n=cases / len(rows)), weights="n")
    rules, obeyed = random_rules(rng, 4) if seed % 3 else ({}, lambda _: True)
    graphs, score = list(filter(obeyed, every_graph(4))), BDe(source)
    families = padded([own for graph in graphs for own in graph.parent_ids])
    sizes = (families >= 0).sum(axis=1)
    priors = {"uniform": 0, "sparse": -np.log([1, 3, 3, 3])[sizes], 0.2: sizes * np.log(0.25)}
    totals = score(np.tile(np.arange(4), len(graphs)), families) + priors[graph_prior]
    totals = totals.reshape(-1, 4).sum(axis=1)

    constraints = Constraints.build(source.variables, **rules)
    best = best_graph(score, constraints, "exact", graph_prior=graph_prior)
    assert totals[graphs.index(best)] == pytest.approx(totals.max(), abs=1e-5)
    expected = np.zeros((4, 4))
    for graph, probability in zip(graphs, softmax(totals), strict=True):
        for arc in graph.arcs:
            expected[arc] += probability
    found = bn.arc_probabilities(source, nodes="conjugate", graph_prior=graph_prior, **rules)
    assert found.to_numpy() == pytest.approx(expected, abs=1e-8)


def test_exact_search_in_several_blocks():
    """With no arcs allowed between two halves, the best graph is the best on each."""
    rows = simulated(18, 500)
    halves = rows.columns[::2], rows.columns[1::2]
    apart = [*product(*halves), *product(*halves[::-1])]
    whole = bn.score(
        bn.search(rows, "exact", forbidden=apart, nodes="conjugate"), rows, nodes="conjugate"
    )
    assert whole == pytest.approx(
        sum(
            bn.score(bn.search(rows[h], "exact", nodes="conjugate"), rows, nodes="conjugate")
            for h in halves
        )
    )
    free = [
        bn.score(bn.search(rows, m, max_parents=2, nodes="conjugate"), rows, nodes="conjugate")
        for m in ("exact", "auto", "greedy")
    ]
    assert free[0] >= max(free) - 1e-6


@settings(max_examples=12)
@given(SEEDS, st.sampled_from([2, 5, 14, 19]))
def test_every_method_obeys_the_constraints(seed, n):
    rows = simulated(n, 400, seed).set_axis(range(n), axis=1)
    rules, obeyed = random_rules(np.random.default_rng(seed), n)
    for method in set(METHODS) - ({"exact"} if n > 14 else set()):
        assert obeyed(bn.search(rows, method, nodes="conjugate", **rules)), method


@settings(max_examples=8)
@given(SEEDS, st.sampled_from(["uniform", "sparse"]))
def test_no_single_move_improves_a_climb(seed, graph_prior):
    source = as_source(simulated(7, 300, seed))
    score = with_graph_prior(BDe(source), graph_prior)
    found = best_graph(score, Constraints.build(source.variables), "greedy")
    height = graph_score(score, found.parent_ids)
    for u, v in combinations(found.nodes, 2):
        rest = [arc for arc in found.arcs if set(arc) != {u, v}]
        for arcs in (rest, [*rest, (u, v)], [*rest, (v, u)]):
            with suppress(bn.InputError):
                assert graph_score(score, bn.DAG(arcs, found.nodes).parent_ids) < height + 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_tables(method):
    rows = pd.DataFrame({"A": list("aabb") * 50, "B": list("xxyy") * 50, "same": "s"})
    assert bn.search(rows, method, forbidden=[("B", "A")], nodes="conjugate").arcs == (("A", "B"),)
    assert bn.search(rows, method, order=["B", "A"], nodes="conjugate").arcs == (("B", "A"),)
    assert not bn.search(rows, method, max_parents=0, nodes="conjugate").arcs
    assert bn.search(rows[["A"]], method, nodes="conjugate").nodes == ("A",)
    assert not bn.search(rows[:1], method, nodes="conjugate").arcs


@pytest.mark.parametrize("method", ["exact", "mcmc"])
def test_a_column_with_one_value_has_no_probable_arcs(method):
    rows = pd.DataFrame({"A": list("aabb") * 50, "B": list("xxyy") * 50, "same": "s"})
    expected = np.array([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]])
    assert bn.arc_probabilities(rows, method=method, nodes="conjugate").values == pytest.approx(
        expected, abs=0.04
    )
    assert bn.arc_probabilities(rows[["A"]], method=method, nodes="conjugate").values.tolist() == [
        [0]
    ]


def test_the_default_search_reaches_the_generating_graph(shared):
    net = bn.load(shared / "networks/alarm.bif")
    for seed in range(4):
        rows = net.sample(20_000, seed=seed).sample(frac=1, axis=1, random_state=seed)
        assert bn.score(bn.search(rows, nodes="conjugate"), rows, nodes="conjugate") >= bn.score(
            net.dag, rows, nodes="conjugate"
        )


def test_a_wide_table_is_screened_without_loss():
    truth = bn.random_network(90, seed=3)
    rows = truth.sample(3000)
    assert bn.score(bn.search(rows, nodes="conjugate"), rows, nodes="conjugate") >= bn.score(
        truth.dag, rows, nodes="conjugate"
    )


def test_few_rows_give_tables_that_can_be_fitted():
    rows = simulated(30, 8, states=3)
    with pytest.warns(bn.Notice, match="max_parents"):
        found = bn.search(rows, "greedy", nodes="conjugate")
    assert max(3 ** (len(own) + 1) for own in found.parent_ids) <= 2**16


@pytest.mark.parametrize("method", METHODS)
def test_rounding_does_not_choose_the_graph(method, monkeypatch):
    """Twin columns tie everywhere, and fractional weights round differently in each partition."""
    rows = simulated(9 if method == "exact" else 18, 1500)
    rows = rows.assign(twin=rows["X1"], n=np.random.default_rng(0).random(1500))
    coded = as_source(rows, weights="n")
    constraints = Constraints.build(coded.variables)
    expected = best_graph(BDe(coded), constraints, method)

    gathered = in_parts(coded, 3)
    assert best_graph(BDe(gathered), constraints, method) == expected and gathered.parts.passes == 1
    monkeypatch.setattr(set_terms, "GATHERED_CELLS", 10)
    apart = in_parts(coded.take(slice(None, None, -1)), 2)
    assert best_graph(BDe(apart), constraints, method) == expected and 1 < apart.parts.passes < 30


def test_the_hash_seed_and_the_threads_do_not_choose_the_graph():
    program = (
        "import bayesnb as bn\n"
        "rows = bn.random_network(25, 3).sample(5000)\n"
        "print([bn.search(rows, m).arcs for m in ('auto', 'greedy', 'k2')])"
    )
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", program],
            env=os.environ | {"PYTHONHASHSEED": k, "NUMBA_NUM_THREADS": k},
        )
        for k in "13"
    }
    assert len(printed) == 1


def test_the_chain_agrees_with_the_exact_sum_on_sixteen_variables():
    """One variable has four good pairs of parents, none of whose members is any good alone."""
    rows = simulated(16, 400, parents=2).set_axis(range(16), axis=1)
    rules = random_rules(np.random.default_rng(1), 16)[0] | {"max_parents": 2}
    exact = bn.arc_probabilities(rows, method="exact", nodes="conjugate", **rules)
    for seed in range(4):
        drawn = bn.arc_probabilities(rows, method="mcmc", seed=seed, nodes="conjugate", **rules)
        assert drawn.attrs["method"] == "mcmc" and abs(drawn - exact).max(axis=None) < 0.06
        assert all(drawn.loc[arc] == 1 for arc in rules["required"])
        assert all(drawn.loc[arc] == 0 for arc in rules["forbidden"])


def test_the_chain_over_partitions_makes_few_passes(monkeypatch):
    monkeypatch.setattr(set_terms, "GATHERED_CELLS", 10)
    coded = as_source(simulated(8, 1000))
    apart = in_parts(coded, 2)
    drawn = sample_graphs(BDe(apart), Constraints.build(coded.variables).of_any_size())
    assert abs(drawn.probabilities - exact_arcs(BDe(coded))[0]).max() < 0.06
    assert apart.parts.passes < 40


def test_a_chain_that_falls_short_says_so():
    with pytest.warns(bn.ConvergenceWarning, match="standard error"):
        bn.arc_probabilities(
            simulated(4, 30), method="mcmc", error=1e-4, max_sweeps=1000, nodes="conjugate"
        )


def test_averaging_over_graphs_equals_the_weighted_sum():
    rows = simulated(3, 40, seed=2).set_axis(range(3), axis=1)
    weights = softmax([bn.score(graph, rows, nodes="conjugate") for graph in every_graph(3)])
    joints = [
        bn.fit(graph, rows, nodes="conjugate").query([0, 1]).unstack().loc["s1"]
        for graph in every_graph(3)
    ]
    expected = weights @ np.array(joints)
    found = bn.average_networks(rows, draws=4000, nodes="conjugate").query(1, given={0: "s1"})
    assert found.to_numpy() == pytest.approx(expected / expected.sum(), abs=0.01)


def test_averaging_over_mixed_networks_with_gaps():
    penguins = bn.datasets.load("penguins")[["species", "sex", "body_mass_g"]]
    average = bn.average_networks(penguins, draws=8, nodes="conjugate")
    gentoo = penguins.loc[penguins["species"] == "Gentoo", "body_mass_g"].mean()
    assert average.query("body_mass_g", {"species": "Gentoo"}).mean() == pytest.approx(gentoo, 0.02)
    assert average.predict_proba("sex", penguins).sum(axis=1).to_numpy() == pytest.approx(1)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda rows: bn.search(rows, "exact", max_parents=1, nodes="conjugate"), "26 variables"),
        (lambda rows: bn.search(rows.iloc[:, :21], "exact", nodes="conjugate"), "max_parents=3"),
        (lambda rows: bn.arc_probabilities(rows, method="exact", nodes="conjugate"), "mcmc"),
        (lambda rows: bn.search(rows, "tabu", nodes="conjugate"), "'greedy'"),
        (lambda rows: bn.search(rows, graph_prior=1, nodes="conjugate"), "required or forbidden"),
        (lambda rows: bn.search(rows, graph_prior="dense", nodes="conjugate"), "'sparse'"),
        (lambda rows: bn.search(rows, graph_prior={("X1", "Q"): 0.9}, nodes="conjugate"), "'Q'"),
        (lambda rows: bn.search(rows, max_parents=-1, nodes="conjugate"), "max_parents"),
        (lambda rows: bn.search(rows, order="X1", nodes="conjugate"), "order"),
        (lambda rows: bn.search(rows, seed="a", nodes="conjugate"), "seed"),
        (lambda rows: bn.arc_probabilities(rows, chains=1, nodes="conjugate"), "chains"),
        (lambda rows: bn.draw_graphs(rows, 0, nodes="conjugate"), "draws"),
        (lambda rows: bn.k2_trace(rows.mask(rows == "s0"), ["X1"]), "missing"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(bn.InputError, match=message):
        call(simulated(26, 50))


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_very_few_rows_of_noise_give_few_arcs(gaps):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.integers(2, size=(40, 60))).mask(rng.random((40, 60)) < gaps)
    assert len(bn.search(noise).arcs) <= 10


@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
@pytest.mark.parametrize("nodes, prior", [("auto", "sparse"), ("conjugate", "uniform")])
def test_each_model_has_one_graph_prior(nodes, prior):
    rows = simulated(6, 15)
    for method in ("auto", "greedy"):
        stated = bn.search(rows, method, nodes=nodes, graph_prior=prior)
        assert bn.search(rows, method, nodes=nodes) == stated
    stated = bn.arc_probabilities(rows, nodes=nodes, graph_prior=prior)
    assert bn.arc_probabilities(rows, nodes=nodes).equals(stated)


def test_the_default_search_turns_a_long_chain_round():
    rng, nodes = np.random.default_rng(0), [f"X{i}" for i in range(60)]
    a, b = rng.integers(2, size=(2, 5000))
    columns = [a, b, (a | b) ^ (rng.random(5000) < 0.1)]
    while len(columns) < 60:
        columns.append(columns[-1] ^ (rng.random(5000) < 0.15))
    rows = pd.DataFrame(dict(zip(nodes, columns, strict=True))).iloc[:, ::-1]
    truth = bn.DAG([("X0", "X2"), *zip(nodes[1:], nodes[2:], strict=False)])
    assert (
        bn.score(bn.search(rows, nodes="conjugate"), rows, nodes="conjugate")
        >= bn.score(truth, rows, nodes="conjugate") - 1e-6
    )


def test_arc_probabilities_with_gaps_equal_the_sum_over_completions():
    """The best graph has the arc. Filling from that graph alone would make it too sure."""
    cases = ["aa"] * 7 + ["bb"] * 7 + ["ab"] * 2 + ["ba"] * 2 + ["a?"] * 15 + ["b?"] * 15
    rows = pd.DataFrame(map(list, cases), columns=["A", "B"]).replace("?", None)
    graphs = [bn.DAG(arcs, "AB") for arcs in ([], [("A", "B")], [("B", "A")])]
    expected = 1 - bn.compare_graphs(graphs, rows, 4, missing="exact")["probability"][0]
    for method in ("exact", "mcmc"):
        found = bn.arc_probabilities(rows, 4, method=method, imputations=300)
        assert found.to_numpy().sum() == pytest.approx(expected, abs=0.06)
        assert found.attrs["imputations"] == 300 and found.attrs["method"] == method


def test_graphs_drawn_with_gaps_obey_the_constraints_and_the_seed():
    rows = simulated(6, 200).set_axis(range(6), axis=1)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.1)
    rules, obeyed = random_rules(np.random.default_rng(3), 6)
    graphs = bn.draw_graphs(rows, 30, nodes="conjugate", **rules)
    assert len(graphs) == 30 and all(map(obeyed, graphs)) and len(set(graphs)) > 1
    assert (
        graphs
        == bn.draw_graphs(rows, 30, nodes="conjugate", **rules)
        != bn.draw_graphs(rows, 30, seed=1, nodes="conjugate", **rules)
    )


def random_graph_and_tables(n, seed):
    """Each pair is linked with the same chance, and each row of each table is uniformly random."""
    rng, variables = (
        np.random.default_rng(seed),
        bn.random_network(n, states=2 + seed % 2).variables,
    )
    order, size = rng.permutation(n).tolist(), variables.sizes[0]
    parents = [[p for p in order[: order.index(v)] if rng.random() < 2.5 / n] for v in range(n)]
    tables = tuple(rng.dirichlet(np.ones(size), size ** len(own)) for own in parents)
    return bn.DiscreteNetwork(CPTs(variables, Graph.from_parents(variables.names, parents), tables))


@pytest.mark.parametrize(("states", "cases", "columns"), [(3, 2000, 6), (4, 1000, 5), (5, 500, 4)])
def test_evenly_spread_noise_gets_few_arcs(states, cases, columns):
    """Such are the arms of a trial, and measurements cut at their quantiles."""
    shape = cases, columns
    tables = [pd.DataFrame(np.random.default_rng(k).integers(states, size=shape)) for k in range(8)]
    tables = [table.astype(str).add_prefix("v") for table in tables]
    assert np.mean([len(bn.search(table).arcs) for table in tables]) < 1
    assert (
        np.mean([bn.arc_probabilities(table, error=0.04).to_numpy().mean() for table in tables])
        < 0.05
    )


def test_arcs_given_ninety_percent_are_true_about_that_often():
    given, true = [], []
    for seed in range(120):
        net = random_graph_and_tables(7, seed)
        arcs = bn.arc_probabilities(net.sample(400, seed=seed), error=0.04).stack()
        given, true = [*given, *arcs], [*true, *(arc in net.dag.arcs for arc in arcs.index)]
    given, true = np.array(given), np.array(true)
    likely = (given > 0.8) & (given < 0.97)
    assert likely.sum() > 100 and true[likely].mean() == pytest.approx(0.9, abs=0.07)
    assert true[given > 0.97].mean() > 0.97 and true[given < 0.05].mean() < 0.02


@pytest.mark.parametrize("gaps", [0, 0.02, 0.1])
@pytest.mark.parametrize("method", ["auto", "exact", "mcmc"])
def test_a_score_that_is_not_equivalent_orients_nothing(method, gaps):
    rng = np.random.default_rng(0)
    cause = rng.integers(8, size=300)
    rows = pd.DataFrame({"A": cause, "B": cause % 2})
    forward, backward = (bn.score([arc], rows) for arc in [("A", "B"), ("B", "A")])
    assert abs(forward - backward) > 3
    rows = rows.mask(rng.random(rows.shape) < gaps)
    assert len(bn.search(rows).unoriented) == 1
    arcs = bn.arc_probabilities(rows, method=method)
    assert arcs.to_numpy() == pytest.approx(np.array([[0, 0.5], [0.5, 0]]), abs=1e-3)
    assert bn.arc_probabilities(rows, method=method, order=["B", "A"]).loc["B", "A"] > 0.999


def test_the_default_arc_probabilities_equal_the_sum_over_equivalence_classes():
    rows = simulated(4, 80, seed=5).set_axis(range(4), axis=1)
    score = GraphPosterior(read_problem(rows, Options())).priors.on(TableScore(as_source(rows)))
    weights = softmax([graph_score(score, graph.parent_ids) for graph in every_graph(4)])
    expected = np.zeros((4, 4))
    for graph, weight in zip(every_graph(4), weights, strict=True):
        loose = graph.equivalence_class().unoriented
        for arc in graph.arcs:
            expected[arc] += weight / 2
            expected[arc[::-1] if arc in loose else arc] += weight / 2
    for method in ("exact", "mcmc"):
        assert bn.arc_probabilities(rows, method=method).values == pytest.approx(expected, abs=0.04)


def test_two_seeds_with_gaps_agree_within_their_stated_error():
    rows = bn.hide(simulated(11, 400, parents=2), 0.08)
    first, second = (bn.arc_probabilities(rows, seed=seed, error=0.05) for seed in (0, 1))
    assert max(first.attrs["error"], second.attrs["error"]) <= 0.05
    assert abs(first - second).max(axis=None) < 0.05 * 2**0.5 * 3


def test_the_default_search_comes_near_the_true_graph(shared):
    for name, most in [("alarm", 5), ("child", 3), ("win95pts", 25)]:
        net = bn.load(shared / f"networks/{name}.bif")
        assert net.dag.distance(bn.search(net.sample(3000, seed=1))) <= most
    noise = pd.DataFrame(np.random.default_rng(1).integers(2, size=(150, 50)))
    assert len(bn.search(noise).arcs) <= 5


def dense_gaussian(size, degree, seed):
    rng = np.random.default_rng(seed)
    present = np.triu(rng.random((size, size)) < degree / (size - 1), 1)
    slopes = present * rng.uniform(0.25, 1, present.shape) * rng.choice([-1, 1], present.shape)
    rows = pd.DataFrame(rng.normal(size=(1000, size)) @ np.linalg.inv(np.eye(size) - slopes))
    truth = bn.DAG(map(tuple, np.argwhere(present).tolist()), range(size))
    return truth, rows.sample(frac=1, axis=1, random_state=seed)


@pytest.mark.parametrize("seed", range(4))
def test_the_search_reaches_the_generating_score_of_a_dense_gaussian_graph(seed):
    truth, rows = dense_gaussian(50, 8, seed)
    found = bn.search(rows, nodes="conjugate")
    assert bn.score(found, rows, nodes="conjugate") >= bn.score(truth, rows, nodes="conjugate")
    assert truth.distance(bn.search(rows)) <= 12


@pytest.mark.parametrize("seed", range(4))
def test_the_compiled_gaussian_score_keeps_to_the_rules_and_finds_the_best_graph(seed):
    rows = dense_gaussian(11, 4, seed)[1].sort_index(axis=1)
    rules, obeyed = random_rules(np.random.default_rng(seed), 11)
    rules["graph_prior"] = {(0, 1): 0.99, (5, 3): 0.01} if seed % 2 else "sparse"
    found = bn.search(rows, **rules)
    assert obeyed(found)
    best = bn.search(rows, "exact", **rules)
    assert bn.score(found, rows) == pytest.approx(bn.score(best, rows), abs=1e-6)


@pytest.mark.parametrize("gaussian", [False, True])
def test_a_search_that_fills_its_memory_starts_it_afresh(gaussian, monkeypatch):
    rows = dense_gaussian(20, 4, 0)[1] if gaussian else simulated(20, 2000)
    expected = bn.score(bn.search(rows), rows)
    monkeypatch.setattr(regrowing, "KEPT_FAMILIES", 1024)
    monkeypatch.setattr(regrowing, "KEPT_SCORES", 1)
    monkeypatch.setattr(candidates, "REMEMBERED_FAMILIES", 100)
    assert bn.score(bn.search(rows), rows) == pytest.approx(expected, abs=15)


@pytest.mark.parametrize("options", [{}, {"nodes": "conjugate"}, {"score": "bic"}])
def test_long_data_that_shares_passes_gives_the_same_graph(options, monkeypatch):
    rows = simulated(24, 70_000, states=3).assign(same="s")
    assert counts.Counter(as_source(rows), many=True).passes is not None
    found = bn.search(rows, "greedy", **options)
    monkeypatch.setattr(counts, "LONG_ROWS", np.inf)
    assert found == bn.search(rows, "greedy", **options)


def test_a_few_gaps_in_long_data_hardly_change_the_default_network():
    rows = simulated(8, 12_000, parents=2)
    whole, gappy = bn.learn(rows), bn.learn(bn.hide(rows, 0.002))
    assert gappy.dag.equivalent(whole.dag)
    assert gappy.log_probability(rows).mean() == pytest.approx(
        whole.log_probability(rows).mean(), abs=1e-3
    )
