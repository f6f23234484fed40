"""Every answer of a discrete network, against enumeration, reference values and awkward input.

Set BAYESNB_NETWORKS to compare more random networks with enumeration than the default 25.
"""

import json
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaincinv, rel_entr

import bayesnb as bn
from bayesnb.engine.data.dataset import Dataset
from bayesnb.engine.data.variables import Variables
from bayesnb.engine.graph.dag import Graph
from bayesnb.engine.junction import drawn_answers, elimination, queries
from bayesnb.engine.junction import schedule as plans
from bayesnb.engine.junction import tree as junction
from bayesnb.engine.junction.evidence import read_evidence
from bayesnb.engine.nodes.categorical import CPTs

SEEDS = range(int(os.environ.get("BAYESNB_NETWORKS", 25)))


def network(parents, sizes, rng, zeros=0.0):
    """Random tables on a graph. Node i is `v{i}`, and its states are `s0`, `s1` and so on."""
    names, tables = tuple(f"v{i}" for i in range(len(sizes))), []
    for some, size in zip(parents, sizes, strict=True):
        table = rng.dirichlet(np.ones(size), math.prod(sizes[p] for p in some))
        table[(rng.random(table.shape) < zeros) & (table < table.max(axis=1, keepdims=True))] = 0
        tables.append(table / table.sum(axis=1, keepdims=True))
    variables = Variables(names, tuple(tuple(f"s{k}" for k in range(c)) for c in sizes))
    return bn.DiscreteNetwork(CPTs(variables, Graph.from_parents(names, parents), tuple(tables)))


class World:
    """A random network with zeros and one-state nodes, some evidence, and its whole joint table."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        n = rng.integers(2, 8)
        self.sizes = rng.choice([1, 2, 2, 3, 3, 4], n).tolist()
        order, parents = rng.permutation(n), [()] * n
        for k, i in enumerate(order):
            parents[i] = rng.permutation(order[:k])[: rng.integers(4)].tolist()
        self.net = network(parents, self.sizes, rng, zeros=rng.choice([0, 0.3]))
        self.names = list(self.net.dag.nodes)
        self.target, self.given = self.names[rng.integers(n)], {}
        case = self.net.sample(1, seed).iloc[0]
        for name in self.names:
            states, kind = self.net.states(name), rng.random()
            if kind < 0.25:
                self.given[name] = case[name]
            elif kind < 0.35:
                self.given[name] = {state: 3 * rng.random() for state in states}
            elif kind < 0.45:
                self.given[name] = {case[name], states[0]}
        self.free = [name for name in self.names if not isinstance(self.given.get(name), str)]

    def joint(self, given, keep, do=None, tables=None):
        """p(keep, given), with an axis for each of `keep`."""
        operands, do = [], do or {}
        for i, name in enumerate(self.names):
            family = [*self.net.dag.parent_ids[i], i]
            table = (tables or self.net.tables.probabilities)[i]
            if name not in do:
                operands += [table.reshape([self.sizes[k] for k in family]), family]
            for value in [each[name] for each in (given, do) if name in each]:
                if not isinstance(value, dict):
                    value = dict.fromkeys(value if isinstance(value, set) else [value], 1.0)
                operands += [np.array([value.get(s, 0.0) for s in self.net.states(name)]), [i]]
        return np.einsum(*operands, [self.names.index(name) for name in keep])

    def posterior(self, given, keep, **options):
        joint = self.joint(given, keep, **options)
        return joint / joint.sum()

    def some(self):
        return self.rng.permutation(self.names)[: self.rng.integers(1, 4)].tolist()


def codes(states):
    return tuple(int(state[1:]) for state in states)


def same(a, b):
    np.testing.assert_allclose(np.asarray(a, float).ravel(), np.ravel(b), rtol=1e-9, atol=1e-12)


@pytest.fixture(scope="module", params=SEEDS)
def world(request):
    """In two worlds of three no network counts as tiny, and in one each case counts as large."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param % 3:
            patch.setattr(elimination, "_TINY", 0)
        if request.param % 3 == 2:
            patch.setattr(plans, "_ROOMS", (0,))
            patch.setattr(plans, "_LARGE", 0)
        yield World(request.param)


def test_queries(world):
    net, given, targets = world.net, world.given, world.some()
    same(net.query(targets, given), world.posterior(given, targets))
    same(net.probability(given), world.joint(given, []))
    found = net.marginals(given)
    assert list(found) == world.free
    for name in found:
        same(found[name], world.posterior(given, [name]))


def test_most_probable(world):
    for targets in None, world.some():
        best = world.net.most_probable(world.given, targets)
        assert list(best) == (targets or world.free)
        joint = world.posterior(world.given, list(best))
        same(joint[codes(best.values())], joint.max())


def test_do(world):
    settings = {name: world.net.states(name)[-1] for name in world.some()[:2]}
    after = world.net.do(settings)
    if world.joint(world.given, [], do=settings) == 0:
        with pytest.raises(ValueError, match="probability zero"):
            after.query(world.target, world.given)
    else:
        expected = world.posterior(world.given, world.names, do=settings)
        same(after.query(world.names, world.given), expected)


def test_information_and_influence(world):
    net, given, target = world.net, world.given, world.target
    bits = net.information(target, given)
    assert set(bits.index) == set(world.free) - {target} and bits.is_monotonic_decreasing
    for name in bits.index:
        pair = world.posterior(given, [target, name])
        same(bits[name], rel_entr(pair, np.outer(pair.sum(1), pair.sum(0))).sum() / np.log(2))
    moved, after = net.influence(target, given), world.posterior(given, [target])
    assert set(moved.index) == set(given) and moved["bits"].is_monotonic_decreasing
    for name, row in moved.iterrows():
        before = world.posterior({k: v for k, v in given.items() if k != name}, [target])
        same(row["bits"], rel_entr(after, before).sum() / np.log(2))
        same(row["with"] - row["without"], (after - before).max())


def test_whole_tables(world):
    net, target = world.net, world.target
    rows = net.sample(6, seed=1).set_axis(list("fedcba"))
    rows = rows.mask(world.rng.random(rows.shape) < 0.4)
    present = [name for name in world.names[::-1] if name != target or world.rng.random() < 0.5]
    rows = rows[present]
    logs, predicted = net.log_probability(rows), net.predict_proba(target, rows)
    together, singly = net.impute(rows), net.impute(rows, method="marginal")
    for label, row in rows.iterrows():
        given = row.dropna().to_dict()
        same(logs[label], np.log(world.joint(given, [])))
        others = {name: state for name, state in given.items() if name != target}
        same(predicted.loc[label], world.posterior(others, [target]))
        joint = world.posterior(given, present)
        same(joint[codes(together.loc[label])], joint.max())
        for name in present:
            marginal = world.posterior(given, [name])
            same(marginal[codes([singly.loc[label, name]])], marginal.max())


def test_complete_rows(world):
    """Rows without gaps are looked up, not propagated. Some of these are impossible."""
    net, target = world.net, world.target
    rows = pd.DataFrame({name: world.rng.choice(net.states(name), 12) for name in world.names})
    joint = world.joint({}, world.names)
    same(np.exp(net.log_probability(rows)), [joint[codes(row)] for row in rows.to_numpy()])
    for label, row in rows.drop(columns=target).iterrows():
        if (expected := world.joint(row.to_dict(), [target])).any():
            same(net.predict_proba(target, rows.loc[[label]]), expected / expected.sum())
        else:
            with pytest.raises(ValueError, match=f"row {label} has probability zero"):
                net.predict_proba(target, rows.loc[[label]])


def test_simulation(world):
    n, given = 20_000, world.given
    expected = world.posterior(given, world.names).ravel()
    drawn = world.net.sample(n, seed=2, given=given)
    cells = np.ravel_multi_index([drawn[name].cat.codes for name in drawn], world.sizes)
    seen = np.bincount(cells, minlength=len(expected))
    assert not seen[expected == 0].any()
    assert (abs(seen - n * expected) < 6 * np.sqrt(n * expected) + 6).all()

    rough = world.net.estimate(world.target, given, draws=n)
    error = abs(rough["probability"] - world.posterior(given, [world.target]))
    assert (error < 5 * rough["standard_error"] + 10 / rough.attrs["effective_cases"]).all()


def test_a_batch_of_tables(world):
    net, targets = world.net, world.some()
    draws = [
        world.rng.dirichlet(np.ones(t.shape[1]), (3, len(t))) for t in net.tables.probabilities
    ]
    evidence, soft = read_evidence(net.variables, world.given)
    scope = [world.names.index(name) for name in targets]
    found = junction.propagate(net.tables, evidence, scopes=[scope], likelihoods=soft, draws=draws)
    for d, answer in enumerate(found.posteriors[0]):
        same(answer, world.posterior(world.given, targets, tables=[each[d] for each in draws]))


def test_interval_means_under_firm_tables(world):
    """A posterior worth 10^12 cases hardly varies, so each draw must give the exact answer."""
    sure, targets = world.net.with_precision(1e12), world.some()
    found = sure.interval(targets, world.given, draws=3)["mean"]
    assert np.allclose(found, world.posterior(world.given, targets).ravel(), atol=1e-3)


def test_counts_with_and_without_logarithms(world):
    net, scope = world.net, (world.names.index(world.target),)
    evidence, soft = read_evidence(net.variables, world.given)
    extreme = 900.0 * np.arange(world.sizes[scope[0]])
    for likelihoods in soft, [*soft, (scope, extreme), (scope, -extreme)]:
        found = junction.propagate(net.tables, evidence, likelihoods=likelihoods, counts=True)
        same(np.exp(found.log_probability), world.joint(world.given, []))
        for name, counts in zip(world.names, found.counts, strict=True):
            same(counts, world.posterior(world.given, [*net.dag.parents(name), name]))


def test_gaps_widen_the_interval_of_a_table():
    rows = N.sample(400, seed=1)
    gappy = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.5)
    net = bn.fit(N.dag, gappy, nodes="conjugate")
    lower, upper = net.table_interval("B", draws=4000)
    row = net.interval("B", {"A": "a1"})
    assert np.allclose([lower.loc["a1"], upper.loc["a1"]], row[["lower", "upper"]].T, atol=0.02)
    least, most = bn.fit(N.dag, rows, nodes="conjugate").table_interval("B")
    assert (upper - lower > 1.3 * (most - least)).all(axis=None)


def test_intervals_against_independent_draws():
    rng = np.random.default_rng(0)
    net = bn.fit(N.dag, N.sample(40, seed=1), precision=4)
    a = rng.dirichlet(net.counts("A").iloc[0], 200_000)
    b = np.column_stack([rng.beta(*row, 200_000) for row in net.counts("B").to_numpy()])
    answers = (a * b)[:, 0] / (a * b).sum(axis=1)
    expected = [answers.mean(), *np.quantile(answers, [0.05, 0.95])]
    one = net.interval("A", {"B": "b0"}, level=0.9, draws=20_000).loc["a0"]
    every = net.intervals({"B": "b0"}, level=0.9, draws=20_000).loc["A", "a0"]
    assert np.allclose([one, every[one.index]], expected, atol=0.006)


def test_reference_marginals(shared):
    expected = json.loads((shared / "networks/expected.json").read_text())["queries"]
    for file, query in expected.items():
        if file.endswith(".bif"):
            net = bn.load(shared / "networks" / file)
            found = net.marginals(query["given"])
            for name, expected in query["marginals"].items():
                for answer in found[name], net.query(name, query["given"]):
                    assert answer.to_dict() == pytest.approx(expected, abs=1e-6), (file, name)


def pair(first=("a0", "a1"), second=("b0", "b1")):
    rows = dict(zip(first, [[0.9, 0.1], [0.2, 0.8]], strict=True))
    tables = {"A": dict.fromkeys(first, 0.5), "B": bn.table(second, "A", rows)}
    return bn.DiscreteNetwork.from_tables(tables)


N = pair()


def test_states_are_labels_not_positions():
    net = pair(second=(1, 0))
    for spelling in 1, 1.0, "1", np.int64(1):
        same(net.query("A", {"B": spelling}), [9 / 11, 2 / 11])
    with pytest.raises(ValueError, match="'B'.*'b7'.*'b0', 'b1'"):
        N.query("A", {"B": "b7"})


def test_do_leaves_the_network_and_its_causes_alone():
    same(N.do({"B": "b0"}).query("A"), [0.5, 0.5])
    same(N.query("A", {"B": "b0"}), [9 / 11, 2 / 11])


def test_do_keeps_the_posterior_through_a_file(tmp_path):
    net = bn.fit(N.dag, N.sample(50), nodes="conjugate")
    net.do({"A": "a0"}).save(tmp_path / "done.json")
    done = bn.load(tmp_path / "done.json")
    assert np.allclose(done.interval("B"), net.interval("B", {"A": "a0"}), atol=0.02)
    same(done.interval("A"), [[1, 1, 1], [0, 0, 0]])


def test_results_are_the_callers_to_change():
    answer, table = N.query("A"), N.cpt("B")
    answer.iloc[0], answer.index.name, table.iloc[0, 0] = 7, "changed", 7
    assert N.query("A").index.name == "A" and N.cpt("B").iloc[0, 0] == 0.9


def test_a_gap_is_summed_out():
    same(N.log_probability(pd.DataFrame({"A": [None], "B": ["b0"]})), np.log(0.55))


def test_a_row_that_no_case_has_keeps_its_prior():
    rows = pd.DataFrame({"A": pd.Categorical(["a0", "a0"], ["a0", "a1"]), "B": ["b0", "b1"]})
    same(bn.fit(N.dag, rows, precision=4).interval("B", {"A": "a1"}), [[0.5, 0.025, 0.975]] * 2)


def test_a_vanishing_prior_gives_a_wide_interval_and_no_nan():
    rows = pd.DataFrame({"A": ["a0", "a1"], "B": pd.Categorical(["b0", "b0"], ["b0", "b1"])})
    found = bn.fit(N.dag, rows, precision=1e-6).interval("A", {"B": "b1"}).loc["a0"]
    assert np.allclose(found, [0.5, 0, 1], atol=0.05)


def star(children, table):
    tables = {f"c{i}": bn.table(["yes", "no"], "root", table) for i in range(children)}
    return bn.DiscreteNetwork.from_tables({"root": {"r0": 0.3, "r1": 0.7}, **tables})


def test_no_underflow_under_400_observations():
    net = star(400, {"r0": [0.01, 0.99], "r1": [0.01, 0.99]})
    given = dict.fromkeys(net.dag.children("root"), "yes")
    same(net.query("root", given), [0.3, 0.7])
    same(net.predict_proba("root", pd.DataFrame([given])), [0.3, 0.7])
    same(net.probability(given, log=True), 400 * np.log(0.01))
    assert net.most_probable(given) == {"root": "r1"}
    assert abs((net.sample(4000, given=given)["root"] == "r0").mean() - 0.3) < 0.03
    assert np.allclose(
        net.estimate("root", given, draws=4000)["probability"], [0.3, 0.7], atol=0.03
    )


def test_certainty_overrules_overwhelming_odds():
    net = star(400, {"r0": [0.99, 0.01], "r1": [0.01, 0.99]})
    given = dict.fromkeys(net.dag.children("root"), "yes") | {"root": {"r1"}}
    same(net.query("root", given), [0, 1])


@pytest.mark.parametrize("length", [100, 3000])
def test_a_long_chain(length):
    names, step = tuple(range(length)), np.array([[0.999, 0.001], [0.002, 0.998]])
    graph = Graph(zip(names, names[1:], strict=False))
    probabilities = (np.array([[0.5, 0.5]]), *[step] * (length - 1))
    net = bn.DiscreteNetwork(CPTs(Variables(names, ((0, 1),) * length), graph, probabilities))
    likelihood = np.linalg.matrix_power(step, length - 1)[:, 0]
    same(net.query(0, {length - 1: 0}), likelihood / likelihood.sum())


def test_impossible_evidence_is_named_even_far_from_the_target():
    copy = bn.table(["b0", "b1"], "A", {"a0": [1, 0], "a1": [0, 1]})
    net = bn.DiscreteNetwork.from_tables({"A": N.cpt("A"), "B": copy, "C": {"c0": 0.5, "c1": 0.5}})
    given, rows = {"A": "a0", "B": "b1"}, pd.DataFrame({"A": "a0", "B": ["b0", "b1"]}, ["x", "y"])
    sure = net.with_precision(10)
    for ask in net.query, net.information, net.influence, net.estimate, sure.interval:
        with pytest.raises(ValueError, match="probability zero"):
            ask("C", given)
    for ask in net.marginals, net.most_probable, sure.intervals, lambda e: net.sample(1, given=e):
        with pytest.raises(ValueError, match="A = 'a0', B = 'b1' has probability zero"):
            ask(given)
    for ask in net.impute, lambda rows: net.predict_proba("C", rows):
        with pytest.raises(ValueError, match="row 'y' has probability zero"):
            ask(rows)
    assert net.probability(given) == 0 and net.log_probability(rows)["y"] == -np.inf


def grid(side):
    cells = range(side * side)
    parents = [[p for p in (i - side, i - 1 if i % side else -1) if p >= 0] for i in cells]
    return network(parents, [2] * len(cells), np.random.default_rng(0))


def test_a_wide_graph_is_refused_quickly_and_still_usable():
    N.query("A")
    net, start = grid(32), time.process_time()
    with pytest.raises(bn.LimitError, match=r"\d{3},\d{3}.*simulate.*error="):
        queries.joint(net.tables, [1023], read_evidence(net.variables, {}), error=0)
    assert time.process_time() - start < 1
    with pytest.raises(bn.LimitError):
        queries.marginals(net.tables, read_evidence(net.variables, {}), error=0)
    parents = {"v991": "s0", "v1022": "s1"}
    same(net.query("v1023", parents), net.cpt("v1023").loc["s0", "s1"])
    rough = net.estimate("v33", {"v1": "s0"})["probability"]
    assert np.allclose(net.query("v33", {"v1": "s0"}), rough, atol=0.01)
    assert np.isfinite(net.log_probability(net.sample(10))).all()


def test_a_refusal_does_not_wait_for_the_propagation_kernel(monkeypatch):
    net = grid(32)
    monkeypatch.delattr(plans, "pass_messages")
    with pytest.raises(bn.LimitError):
        queries.joint(net.tables, [1023], read_evidence(net.variables, {}), error=0)


def test_marginals_of_a_graph_that_is_wide_only_as_a_whole():
    parents = [()] * 30 + [(a, b) for a in range(30) for b in range(a)]
    net = network(parents, [2] * len(parents), np.random.default_rng(0))
    found = net.marginals({"v40": "s0"})
    for name in "v0", "v41", "v400":
        same(found[name], net.query(name, {"v40": "s0"}))


def test_large_cases_get_their_own_plan_and_the_same_answers(monkeypatch):
    monkeypatch.setattr(plans, "_ROOMS", (2**10,))
    monkeypatch.setattr(plans, "_LARGE", 0)
    net = grid(14)
    rows = net.sample(12).mask(np.random.default_rng(0).random((12, 196)) < np.c_[0:1:12j])
    coded = Dataset(net.variables, tuple(rows[name].cat.codes.to_numpy() for name in rows))
    logs, _, counts, *_ = junction.propagate(net.tables, coded, counts=True)
    same([each.sum() for each in counts], [12] * 196)
    predicted = net.predict_proba("v0", rows)
    same(predicted.iloc[10], net.query("v0", rows.iloc[10].drop("v0")))
    for row in 2, 11:
        same(net.probability(rows.iloc[row], log=True), logs[row])


def test_an_interval_with_large_cliques_needs_few_propagations(monkeypatch):
    net, given, propagated = grid(11).with_precision(2000), {"v120": "s0"}, []
    exact = net.interval("v108", given, draws=1000, error=0)

    def counting(*args, draws=None, **options):
        propagated.append(1 if draws is None else len(draws[0]))
        return junction.propagate(*args, draws=draws, **options)

    monkeypatch.setattr(drawn_answers, "propagate", counting)
    width = (exact["upper"] - exact["lower"]).min()
    assert np.allclose(net.interval("v108", given, draws=1000), exact, rtol=0, atol=0.1 * width)
    assert sum(propagated) < 50
    net.with_precision(2).interval("v60", given, draws=200)  # too vague for a first-order answer
    assert sum(propagated) > 200


def test_an_interval_that_is_too_wide_is_simulated(monkeypatch):
    net, given = grid(3).with_precision(200), {"v8": "s0"}
    exact = net.interval("v4", given)
    monkeypatch.setattr(drawn_answers, "_LONG_WORK", 0)
    with pytest.warns(bn.Notice, match="simulated"):
        assert np.allclose(net.interval("v4", given), exact, atol=0.03)


def test_threads_change_nothing(monkeypatch):
    net = grid(4)
    rows = net.sample(30_000, seed=5)
    gappy = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.3)[:12_000]
    coded = Dataset(net.variables, tuple(gappy[name].cat.codes.to_numpy() for name in rows))

    def results(_=None):
        counts = junction.propagate(net.tables, coded, counts=True).counts
        filled = junction.propagate(net.tables, coded, fill="draw", seed=1).states
        intervals = net.with_precision(50).intervals({"v15": "s0"})
        return np.concatenate([*counts, filled, intervals], axis=None)

    with ThreadPoolExecutor(3) as pool:
        several = list(pool.map(results, range(3)))
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert all(np.array_equal(results(), each) for each in several)
    assert net.sample(30_000, seed=5).equals(rows)


@pytest.mark.parametrize(
    ("states", "column", "expected"),
    [
        ((1, 2), pd.Series([1, None]), pd.Series([1.0, 2.0])),
        (("1", "2"), pd.Series([1, None], dtype="Int64"), pd.Series([1, 2], dtype="Int64")),
        (
            (True, False),
            pd.Series([True, None], dtype="boolean"),
            pd.Series([True, False], dtype="boolean"),
        ),
        (
            ("x", "y"),
            pd.Series(["x", None], dtype="category"),
            pd.Series(["x", "y"], dtype="category"),
        ),
        (("x", "y"), pd.Series(["x", None], dtype="string"), pd.Series(["x", "y"], dtype="string")),
        (("x", "y"), pd.Series([np.nan, np.nan]), pd.Series(["y", "y"])),
    ],
)
def test_impute_keeps_the_callers_types(states, column, expected):
    rows = pd.DataFrame({"note": [None, 0.5], "A": column, "B": "b1"}).set_axis([7, 7])
    before, filled = rows.copy(), pair(first=states).impute(rows)
    pd.testing.assert_frame_equal(filled, rows.assign(A=expected.array))
    pd.testing.assert_frame_equal(rows, before)


def test_no_rows():
    rows = N.sample(0)
    assert N.predict_proba("A", rows).shape == N.impute(rows).shape == (0, 2)
    assert N.log_probability(rows).empty


def test_paths_and_dask(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    rows = N.sample(40).astype(object).mask(np.random.default_rng(0).random((40, 2)) < 0.3)
    rows = rows.dropna(how="all", ignore_index=True)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for ask in N.log_probability, N.impute, lambda data: N.predict_proba("A", data):
        expected = ask(rows).to_numpy().tolist()
        assert ask(tmp_path / "rows.csv").to_numpy().tolist() == expected
        assert ask(dd.from_pandas(rows, npartitions=3)).compute().to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: N.query("Z"), "no variable 'Z'"),
        (lambda: N.query(["A", "A"]), "only once"),
        (lambda: N.query([]), "at least one"),
        (lambda: N.query("A", ["B"]), "given must be a dict"),
        (lambda: N.query("A", {"B": [0.2, 0.8]}), "a dict with a likelihood"),
        (lambda: N.query("A", {"B": {"b0": 0.2}}), "each of 'b0', 'b1'"),
        (lambda: N.query("A", {"B": {"b0": -1, "b1": 1}}), "0 or more"),
        (lambda: N.query("A", {"B": {"b0": 0, "b1": 0}}), "probability zero"),
        (lambda: N.do({"B": {"b0", "b1"}}), "exactly one state"),
        (lambda: N.do({"B": None}), "exactly one state"),
        (lambda: N.sample(-1), "whole number"),
        (lambda: N.estimate("A", draws=0), "whole number"),
        (lambda: N.interval("A"), "with_precision"),
        (lambda: N.update(N.sample(3)), "with_precision"),
        (lambda: N.with_precision(5).interval("A", level=95), "0.95"),
        (lambda: N.with_precision(5).interval("B", draws=10**12), "fewer draws"),
        (lambda: N.impute(N.sample(3), method="mean"), "'joint', 'marginal'"),
        (lambda: N.predict_proba("A", pd.DataFrame({"B": ["b7"]})), "b7"),
        (lambda: grid(8).query([f"v{i}" for i in range(64)]), "fewer variables"),
        (lambda: bn.DiscreteNetwork.from_tables({"B": N.cpt("B")}), "parent 'A'"),
        (lambda: bn.DiscreteNetwork.from_tables({"A": [0.5, 0.5]}), "must be a dict"),
        (lambda: bn.DiscreteNetwork.from_tables({"A": {"a0": [0.5, 0.5]}}), "not a number"),
        (lambda: bn.DiscreteNetwork.from_tables({"A": {"a0": np.nan, "a1": 1}}), "sum to 1"),
        (lambda: bn.DiscreteNetwork.from_tables({"A": {"x": 1}, "B": N.cpt("B")}), "'B'.*'a0'"),
        (lambda: bn.table(["x", "y"], ["A", "B"], {"a0": [0.5, 0.5]}), "a label for each"),
        (lambda: bn.table(["x", "y"], "A", [[0.5, 0.5]]), "must be a dict"),
        (lambda: bn.noisy_or(["A", "B"]), "needs a dict"),
        (lambda: bn.noisy_or({"A": {}}), "'A' needs a probability"),
        (lambda: bn.hide(N.sample(3), "half"), "must be a probability"),
        (lambda: bn.hide(np.eye(2), 0.5), "DataFrame"),
        (lambda: N.query("A", pd.Series(["b0", "b1"], ["B", "B"])), "Give it once"),
        (lambda: N.probability({v: dict.fromkeys(N.states(v), 1e300) for v in "AB"}), "log=True"),
        (lambda: bn.noisy_or({"A": 1.5}), "between 0 and 1"),
        (lambda: bn.noisy_or(dict.fromkeys(range(60), 0.5)), "Split the causes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bn.InputError, match=message):
        call()


def test_a_wide_row_is_estimated_and_the_others_stay_exact():
    """Thirty causes with a noisy-OR for each pair: a row that shows every effect is too wide."""
    causes = {f"c{i}": {"no": 0.9, "yes": 0.1} for i in range(30)}
    pairs = [(f"c{a}", f"c{b}") for a in range(30) for b in range(a)]
    effects = {a + b: bn.noisy_or({a: 0.02, b: 0.02}) for a, b in pairs}
    net = bn.DiscreteNetwork.from_tables(causes | effects)
    silent, stays_off = dict.fromkeys(effects, "no"), 0.98**29  # silence factorises over causes
    easy = silent | dict.fromkeys(causes, "no") | {"c0": None}
    rows = pd.DataFrame([easy, silent, easy, silent], index=list("abcd"))
    each = 0.9 + 0.1 * stays_off
    with pytest.warns(UserWarning, match="estimated.*rows 'b', 'd'"):
        found, logs = net.predict_proba("c0", rows)["no"], net.log_probability(rows)
    same(found[["a", "c"]], [0.9 / each] * 2)
    assert np.allclose(found, 0.9 / each, atol=0.005)
    assert abs(logs["b"] - 30 * math.log(each)) < 0.02
    with pytest.warns(UserWarning, match="Too wide.*'b', 'd'"):
        assert (net.impute(rows) == "no").all().all()
    rows.loc["d", list(effects)] = "yes"
    with pytest.warns(UserWarning, match="row 'd'"):
        unlikely = net.log_probability(rows.drop("b"))["d"]
    # Every pair needs a cause, so at most one cause is absent.
    every = 30 * math.log(0.1) + 435 * math.log(1 - 0.98**2)
    assert abs(unlikely - every - math.log1p(30 * 9 * (0.02 / (1 - 0.98**2)) ** 29)) < 0.04


def test_the_interval_of_a_rare_state_among_a_billion_cases():
    rows = pd.DataFrame({"A": ["rare", "common"], "n": [999, 10**9 - 1]})
    net = bn.fit(bn.DAG(nodes=["A"]), rows, weights="n", precision=2)
    ends = net.interval("A").loc["rare", ["lower", "upper"]]
    assert np.allclose(ends * 1e9, gammaincinv(1000, [0.025, 0.975]), rtol=1e-4)
