"""Gaussian and mixed networks against dense conditioning, enumeration and R bnlearn."""

import copy
import itertools
import json
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayesnb as bn
from bayesnb.api.gaussian.em import e_step
from bayesnb.api.gaussian.score import mixed_score
from bayesnb.api.networks.files import network_from_plain
from bayesnb.engine.graph.dag import padded
from bayesnb.engine.io.sources import as_source

NETWORKS = int(os.environ.get("BAYESNB_NETWORKS", 20))


def random_network(rng, discrete, continuous, density=0.5):
    """A network whose variables are listed in an order that is not parents first."""
    states = {f"d{i}": [f"s{k}" for k in range(rng.integers(2, 4))] for i in range(discrete)}

    def rows(candidates):
        parents = [p for p in candidates if rng.random() < density]
        levels = [states[p] for p in parents]
        return pd.MultiIndex.from_product(levels, names=parents) if parents else pd.RangeIndex(1)

    tables, equations = {}, {}
    for name, labels in states.items():
        index = rows(list(tables))
        tables[name] = pd.DataFrame(rng.dirichlet([2] * len(labels), len(index)), index, labels)
    for i in range(continuous):
        index, terms = (
            rows(states),
            ["Intercept", *(p for p in equations if rng.random() < density)],
        )
        table = pd.DataFrame(rng.normal(size=(len(index), len(terms))), index, terms)
        equations[f"x{i}"] = table.assign(sigma=rng.uniform(0.3, 2, len(index)))
    return bn.MixedNetwork.from_equations(*(dict(reversed(d.items())) for d in (equations, tables)))


class Dense:
    """The network as one Normal for each joint state of all its categories."""

    def __init__(self, net):
        kinds = net.summary().kind
        self.real, discrete = (
            list(kinds.index[kinds == "continuous"]),
            kinds.index[kinds == "discrete"],
        )
        tables = {n: (net.equation if n in self.real else net.cpt)(n) for n in kinds.index}
        rows = {
            n: dict(zip(map(self.key, t.index), t.to_dict("records"), strict=True))
            for n, t in tables.items()
        }
        self.states, self.logs, self.normals = [], [], []
        for labels in itertools.product(*map(net.states, discrete)):
            state = dict(zip(discrete, labels, strict=True))
            row = {
                n: rows[n][tuple(state.get(p, 0) for p in t.index.names)] for n, t in tables.items()
            }
            B = np.array([[row[n].get(p, 0) for p in self.real] for n in self.real])
            spread = np.linalg.inv(np.eye(len(B)) - B)
            root = spread * [row[n]["sigma"] for n in self.real]
            self.states.append(state)
            self.logs.append(sum(np.log(row[n][state[n]]) for n in discrete))
            self.normals.append((spread @ [row[n]["Intercept"] for n in self.real], root @ root.T))

    @staticmethod
    def key(label):
        return label if isinstance(label, tuple) else (label,)

    def given(self, evidence):
        """The log density of the evidence, and each state's weight, means and covariances."""
        seen = [i for i, name in enumerate(self.real) if name in evidence]
        x, found = np.array([evidence[self.real[i]] for i in seen]), []
        for state, log, (mean, cov) in zip(self.states, self.logs, self.normals, strict=True):
            if any(evidence.get(name, label) != label for name, label in state.items()):
                log = -np.inf
            if seen:
                block, z = cov[np.ix_(seen, seen)], x - mean[seen]
                log -= (z @ np.linalg.solve(block, z) + np.linalg.slogdet(2 * np.pi * block)[1]) / 2
                gain = np.linalg.solve(block, cov[seen]).T
                mean, cov = mean + gain @ z, cov - gain @ cov[seen]
            found.append((log, mean, cov))
        logs, means, covs = map(np.array, zip(*found, strict=True))
        return logsumexp(logs), np.exp(logs - logsumexp(logs)), means, covs


def observed(row):
    return {name: value for name, value in row.items() if not pd.isna(value)}


@pytest.mark.parametrize("mixed", [False, True])
def test_answers_equal_dense_conditioning_and_enumeration(mixed):
    for seed in range(NETWORKS):
        rng = np.random.default_rng([seed, mixed])
        net = random_network(
            rng, mixed * rng.integers(1, 6), rng.integers(1, 8), rng.uniform(0.15, 0.7)
        )
        dense, rows = Dense(net), net.sample(3, seed)
        rows = rows.mask(rng.random(rows.shape) < rng.uniform(0.2, 0.8))
        logs, filled = net.log_probability(rows), net.impute(rows)
        for r, evidence in enumerate(map(observed, rows.to_dict("records"))):
            log, weights, means, covs = dense.given(evidence)
            assert np.allclose([logs[r], net.probability(evidence, log=True)], log, atol=1e-8)
            best, top = net.most_probable(evidence), weights.argmax()
            for name, answer in net.marginals(evidence).items():
                alone = net.query(name, evidence)
                if name in dense.real:
                    i = dense.real.index(name)
                    mean, sds = weights @ means[:, i], covs[:, i, i] ** 0.5
                    sd = (weights @ (sds**2 + (means[:, i] - mean) ** 2)) ** 0.5
                    density = weights @ stats.norm.pdf(mean, means[:, i], sds)
                    for each in answer, alone:
                        assert np.allclose(
                            [each.mean(), each.std(), each.pdf(mean)], [mean, sd, density]
                        )
                    assert np.allclose([filled[name][r], best[name]], [mean, means[top, i]])
                    if r == 0:
                        assert np.allclose(net.predict(name, rows).iloc[0, :2], [mean, sd])
                else:
                    expected = [
                        weights @ [s[name] == k for s in dense.states] for k in answer.index
                    ]
                    assert np.allclose([answer, alone], expected)
                    assert best[name] == filled[name][r] == dense.states[top][name]
                    if r == 0:
                        assert np.allclose(net.predict_proba(name, rows).iloc[0], expected)


def test_expected_statistics_equal_enumeration():
    rng = np.random.default_rng(0)
    net = random_network(rng, 3, 4, 0.8)
    dense, rows = Dense(net), net.sample(60)
    rows = rows.mask(rng.random(rows.shape) < 0.4).assign(x3=1.5).dropna(thresh=2)
    rows = rows[rows.isna().any(axis=1)]
    posterior, source = net.with_precision(1).posterior, as_source(rows, known=net.variables)
    found = e_step(posterior, net.linear, 0, source)[0][net.dag.index("x3")]
    family, names = posterior.families[net.dag.index("x3")], net.variables.names
    at, discrete = (
        [dense.real.index(names[i]) for i in family.real],
        [names[i] for i in family.discrete],
    )
    assert len(at) > 1 and discrete
    groups = list(itertools.product(*map(net.states, discrete)))
    group = [groups.index(tuple(state[n] for n in discrete)) for state in dense.states]
    count, squares = np.zeros(len(groups)), np.zeros_like(found.scatter)
    for evidence in map(observed, rows.to_dict("records")):
        _, weights, means, covs = dense.given(evidence)
        second = (covs + means[:, :, None] * means[:, None])[:, at][:, :, at]
        np.add.at(count, group, weights)
        np.add.at(squares, group, weights[:, None, None] * second)
    about_zero = found.count[:, None, None] * found.mean[:, :, None] * found.mean[:, None]
    assert np.allclose(found.count, count) and np.allclose(found.scatter + about_zero, squares)


def test_samples_follow_the_network_under_evidence_and_intervention():
    net = random_network(np.random.default_rng(3), 3, 4, 0.6)
    for each, given in (
        (net, None),
        (net, {"x3": 1.0, "d2": {"s0", "s1"}}),
        (net.do({"x1": 2}), {"x3": 0}),
    ):
        rows = each.sample(20_000, given=given)
        guess = each.estimate("x2", given, draws=20_000).iloc[0]
        assert abs(guess["mean"] - each.query("x2", given).mean()) < 4 * guess.standard_error
        for name, answer in each.marginals(given).items():
            if name.startswith("d"):
                assert np.allclose(
                    rows[name].value_counts(normalize=True, sort=False), answer, atol=0.015
                )
            elif answer.std():
                assert stats.kstest(rows[name], answer.cdf).statistic < 0.015
            else:
                assert (rows[name] == 2).all()


# R bnlearn 5.1, on bayesnb/data/stackloss.csv as the numeric columns A, B, C, D of d:
#   n <- model2network(graph)
#   c(score(n, d, type = "bge"), score(n, d, type = "bge", iss.mu = 3, iss.w = 10),
#     score(n, d, type = "bge", iss.mu = 2, iss.w = 7, nu = c(A = 10, B = 50, C = 20, D = 80)),
#     score(n, as.data.frame(scale(d)), type = "bge"))
BNLEARN = {
    "": (-308.526042018631, -322.713363924526, -313.377930266447, -132.907657396644),
    "AB AC AD BD": (-288.400017053385, -289.909330071492, -287.639362877235, -102.123594639793),
    "DC CB DB BA CA DA": (
        -297.109237923645,
        -295.225663190070,
        -294.584339734584,
        -105.273390672365,
    ),
}


@pytest.mark.parametrize("arcs", BNLEARN)
def test_bge_equals_bnlearn(arcs):
    rows = bn.datasets.load("stackloss").astype(float).set_axis(list("ABCD"), axis=1)
    dag = bn.DAG(map(tuple, arcs.split()), rows)
    centred, stated = (
        bn.MixedNetwork.from_normal(pd.Series(nu, rows.columns), np.eye(4))
        for nu in (rows.mean(), [10, 50, 20, 80])
    )
    ours = (
        bn.score(dag, rows, prior=centred),
        bn.score(dag, rows, 3, prior=centred, wishart_precision=10),
        bn.score(dag, rows, 2, prior=stated, wishart_precision=7),
        bn.score(dag, (rows - rows.mean()) / rows.std(), nodes="conjugate"),
    )
    assert np.allclose(ours, BNLEARN[arcs], rtol=1e-12)


@pytest.fixture(scope="module")
def penguins():
    return bn.datasets.load("penguins")


def test_equivalent_mixed_graphs_score_the_same():
    for seed in range(5):
        net = random_network(np.random.default_rng(seed), 2, 4)
        rows = net.sample(200)
        for prior in None, net:
            allowed = (
                dag for dag in net.dag.equivalent_dags()
                if not any(a[0] == "x" and b[0] == "d" for a, b in dag.arcs)
            )  # fmt: skip
            assert (
                np.ptp([bn.score(dag, rows, prior=prior, nodes="conjugate") for dag in allowed])
                < 1e-8
            )


@pytest.mark.parametrize("gaps", [False, True])
def test_origin_and_units_change_nothing(penguins, gaps):
    rows = penguins if gaps else penguins.dropna()
    moved = rows.assign(
        bill_length_mm=rows.bill_length_mm + 1e8,
        bill_depth_mm=rows.bill_depth_mm * 1e-9,
        flipper_length_mm=rows.flipper_length_mm * 1e9,
    )
    net, other = bn.learn(rows, nodes="conjugate"), bn.learn(moved, nodes="conjugate")
    assert other.dag == net.dag
    assert np.allclose(other.predict_proba("sex", moved), net.predict_proba("sex", rows), atol=1e-5)
    assert np.isclose(other.query("bill_length_mm").std(), net.query("bill_length_mm").std())


def test_small_standard_deviations_are_kept():
    x, e, f = np.random.default_rng(0).normal(size=(3, 2000))
    group = np.arange(2000) % 2 == 0
    rows = pd.DataFrame({"x": x, "tiny": 3 + 1e-5 * e, "twin": x + 1e-5 * f, "g": group})
    rows = rows.assign(apart=1e4 * group + e[::-1], far=1e4 * group + f[::-1])
    net = bn.learn(rows, order=["g", "x", "tiny", "twin", "apart", "far"], nodes="conjugate")
    assert set(net.dag.arcs) == {("x", "twin"), ("g", "apart"), ("g", "far")}
    assert np.isclose(net.query("tiny").std(), 1e-5, rtol=0.05, atol=0)
    assert np.isclose(net.query("twin", {"x": 1}).std(), 1e-5, rtol=0.05, atol=0)
    assert np.isclose(net.query("apart", {"g": True}).std(), 1, rtol=0.05)


def test_constant_and_duplicated_columns_work():
    x, e = np.random.default_rng(0).normal(size=(2, 300))
    rows = pd.DataFrame({"x": x, "copy": x, "y": x + e, "flat": 2.5, "also": 0.1})
    net = bn.learn(rows, nodes="conjugate")
    assert not {"flat", "also"} & {node for arc in net.dag.arcs for node in arc}
    assert np.isclose(net.query("flat").mean(), 2.5) and net.query("flat").std() < 1e-6
    assert (
        np.isclose(net.query("copy", {"x": 1}).mean(), 1)
        and np.isfinite(net.log_probability(rows)).all()
    )
    dag = bn.DAG([("x", "y"), ("copy", "y"), ("flat", "y")])
    table = bn.fit(dag, rows, nodes="conjugate").coefficients("y")
    assert np.isfinite(bn.score(dag, rows, nodes="conjugate")) and np.isfinite(table).all(axis=None)
    assert np.isclose(
        table["mean"].x + table["mean"]["copy"], np.polyfit(x, x + e, 1)[0], rtol=0.01
    )


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
def test_unusable_values_are_refused_by_column(value):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["fine", "wild"])
    dag = bn.DAG([("fine", "wild")])
    net, rows.loc[3, "wild"] = bn.fit(dag, rows, nodes="conjugate"), value
    for call in (
        bn.learn,
        bn.arc_probabilities,
        net.update,
        lambda rows: bn.fit(dag, rows, nodes="conjugate"),
    ):
        with pytest.raises(bn.InputError, match="wild"):
            call(rows)


def test_more_columns_than_rows():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 15))).add_prefix("x")
    net = bn.learn(rows, method="greedy", nodes="conjugate")
    assert all(0 < answer.std() < 10 for answer in net.marginals().values())
    assert np.isfinite(net.log_probability(rows)).all()


def test_vastly_many_configurations_are_scored_but_not_tabulated():
    rng = np.random.default_rng(0)
    rows = (
        pd.DataFrame(rng.integers(10, size=(100, 12)))
        .add_prefix("d")
        .assign(x=rng.normal(size=100))
    )
    dag, roots = bn.DAG([(f"d{i}", "x") for i in range(12)]), bn.DAG(nodes=rows.columns[:-1])
    each_alone = stats.t(3, rows.x.mean(), rows.x.std() / 3**0.5).logpdf(rows.x).sum()
    assert np.isclose(
        bn.score(dag, rows, nodes="conjugate") - bn.score(roots, rows, nodes="conjugate"),
        each_alone,
    )
    with pytest.raises(bn.LimitError, match="'x'"):
        bn.fit(dag, rows, nodes="conjugate")


def test_em_finds_the_known_estimate_for_a_monotone_pattern():
    """With y missing where x is large, the mean of y is its regression at the mean of all x."""
    x, e = np.random.default_rng(0).normal(size=(2, 1000))
    rows = pd.DataFrame({"x": x, "y": np.where(x < 0.5, 1 + x + e, np.nan)})
    expected = np.polyval(np.polyfit(*rows.dropna().to_numpy().T, 1), x.mean())
    for arc in ("x", "y"), ("y", "x"):
        net = bn.fit(bn.DAG([arc]), rows, precision=1e-6, tolerance=1e-9)
        assert np.isclose(net.query("y").mean(), expected, atol=2e-3)


def test_intervals_cover_when_many_cells_are_hidden():
    from bayesnb.api.gaussian.parameters import draw_networks

    flat = {"Intercept": 0, "sigma": 1}
    prior = bn.MixedNetwork.from_equations(
        {"x": flat, "y": flat, "z": flat}, {"g": {"a": 0.5, "b": 0.5}}
    )
    dag, rng = bn.DAG([("g", "x"), ("x", "y"), ("y", "z")]), np.random.default_rng(0)
    options = {"prior": prior, "precision": 4, "wishart_precision": 8}
    nothing = bn.fit(
        dag, prior.sample(1).assign(n=1e-9), weights="n", nodes="conjugate", **options
    ).posterior
    truths, inside = draw_networks(nothing, 40, rng), []
    for k in range(40):
        truth = bn.MixedNetwork(truths.at(k))
        rows = truth.sample(150, seed=k)
        net = bn.fit(
            dag, rows.mask(rng.random(rows.shape) < 0.4), seed=k, nodes="conjugate", **options
        )
        for node in "xyz":
            table = net.coefficients(node).query("term != 'variance'")
            true = truth.equation(node).to_numpy().ravel()
            inside += list((table.lower < true) & (true < table.upper))
    assert 0.92 < np.mean(inside) < 0.98, np.mean(inside)


def test_intervals_are_wide_enough_when_one_parent_is_mostly_missing():
    """The oracle draws y's Normal from all rows and x given y from the complete ones."""
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=(2, 400))
    y, seen = x + e, slice(40)
    rows = pd.DataFrame({"x": pd.Series(x[seen]), "y": pd.Series(y)})
    slope = (
        bn.fit(bn.DAG([("x", "y")]), rows, chains=100, nodes="conjugate").coefficients("y").loc["x"]
    )
    back, spread = stats.linregress(y[seen], x[seen]), np.var(y[seen]) * 40
    noise = back.stderr**2 * spread * 38 / rng.chisquare(38, 20_000)
    b = rng.normal(back.slope, np.sqrt(noise / spread))
    of_y = np.var(y) * 400 / rng.chisquare(399, 20_000)
    assert np.isclose(slope.sd, np.std(b * of_y / (b**2 * of_y + noise)), rtol=0.2)


def test_a_table_in_parts_gives_the_same_network(penguins):
    dd = pytest.importorskip("dask.dataframe")
    rows = penguins.assign(body_mass_g=penguins.body_mass_g + 1e8)
    whole = bn.learn(rows.dropna(), nodes="conjugate")
    assert bn.search(dd.from_pandas(rows.dropna(), npartitions=3), nodes="conjugate") == whole.dag
    for table in rows.dropna(), rows:
        here, there = (
            bn.fit(whole.dag, t, nodes="conjugate")
            for t in (table, dd.from_pandas(table, npartitions=3))
        )
        assert np.allclose(here.equation("body_mass_g"), there.equation("body_mass_g"), rtol=1e-6)


def test_sampled_answers_have_honest_standard_errors():
    switches = {f"d{i}": {"off": 0.6, "on": 0.4} for i in range(18)}
    rows = {"off": [0, 1], "on": [1, 1]}
    levels = {f"x{i}": bn.table(["Intercept", "sigma"], f"d{i}", rows) for i in range(18)}
    total = {"total": {**dict.fromkeys(levels, 1), "sigma": 1}}
    net = bn.MixedNetwork.from_equations(levels | total, switches)
    on = np.arange(19)
    weights = stats.binom.pmf(on, 18, 0.4) * stats.norm.pdf(12, on, 19**0.5)
    with pytest.warns(bn.Notice, match="standard error"):
        answer = net.query("d0", {"total": 12})
    error = answer.attrs["standard_error"]["on"]
    assert abs(answer["on"] - weights @ on / 18 / weights.sum()) < 3 * error < 0.01
    with pytest.warns(bn.ConvergenceWarning, match="too few"):
        net.query("d0", {"total": 120})


def test_intervals_of_all_variables_agree_with_those_of_each():
    net = random_network(np.random.default_rng(5), 7, 6, 0.3).with_precision(2000)
    together = net.intervals({"x0": 1.0}, draws=300)
    for name in "d3", "x2", "x5":
        alone = net.interval(name, {"x0": 1.0}, draws=300)
        slack = (alone.upper - alone.lower).to_numpy()[:, None] / 4
        assert (abs(together.loc[name].to_numpy() - alone.to_numpy()) < slack).all()


def damages(plain, path=()):
    """The path to each entry of nested JSON, but only to the ends of long lists."""
    keys = (
        plain
        if isinstance(plain, dict)
        else {0, len(plain) - 1}
        if isinstance(plain, list) and plain
        else ()
    )
    for key in keys:
        yield (*path, key)
        yield from damages(plain[key], (*path, key))


def test_a_damaged_file_gives_our_error_or_a_working_network(penguins):
    dag = bn.DAG([("sex", "body_mass_g"), ("bill_length_mm", "body_mass_g"), ("species", "sex")])
    fitted = bn.fit(dag, penguins, chains=2, nodes="conjugate").do({"sex": "male"})
    for net in fitted, bn.MixedNetwork(fitted.linear):
        good = json.loads(json.dumps(net.to_plain()[1]))
        for (*path, key), junk in itertools.product(
            damages(good), [None, "x", -1, 0, [], 1e308, 10**400]
        ):
            part = plain = copy.deepcopy(good)
            for step in path:
                part = part[step]
            part[key] = junk
            try:
                loaded = network_from_plain("mixed", net.variables, net.dag, plain)
            except bn.InputError:
                continue
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                assert np.isfinite(loaded.query("body_mass_g").std())


@pytest.mark.parametrize("rows", [5, 8, 11, 40])
@pytest.mark.parametrize("noise", [1e-3, 2, 50])
def test_default_intervals_of_a_short_table_are_those_of_least_squares(rows, noise):
    x = np.linspace(0.5, 10.25, rows)
    y = 2 * x + np.random.default_rng(rows).normal(scale=noise, size=rows)
    squares = np.sum((y - np.polyval(np.polyfit(x, y, 1), x)) ** 2)
    net = bn.fit(bn.DAG([("x", "y")]), pd.DataFrame({"x": x, "y": y}), nodes="conjugate")
    slope, sigma = (net.coefficients("y").loc[term] for term in ("x", "sigma"))
    exact = stats.t.ppf(0.975, rows - 2) * stats.linregress(x, y).stderr
    assert np.isclose((slope.upper - slope.lower) / 2, exact, rtol=0.2 / rows, atol=0)
    exact = np.sqrt(squares / stats.chi2.ppf([0.975, 0.025], rows - 2))
    assert np.allclose([sigma.lower, sigma.upper], exact, rtol=0.2 / rows, atol=0)
    of_a_new_case = np.sqrt(squares / (rows - 4) * (1 + 2 / rows))
    assert np.isclose(net.equation("y").sigma.item(), of_a_new_case, rtol=0.2 / rows, atol=0)


@pytest.mark.parametrize("rows, parents, noise", [(4, 1, 1), (5, 1, 1e-3), (6, 2, 1), (20, 10, 5)])
def test_default_intervals_cover_when_rows_are_few(rows, parents, noise):
    rng, inside = np.random.default_rng(0), []
    dag = bn.DAG((f"x{i}", "y") for i in range(parents))
    for x in rng.normal(size=(200, rows, parents)):
        y = x.sum(axis=1) + rng.normal(scale=noise, size=rows)
        table = bn.fit(
            dag, pd.DataFrame(x).add_prefix("x").assign(y=y), nodes="conjugate"
        ).coefficients("y")
        lower, upper = table.to_numpy()[[1, -2], 2:].T
        inside.append((lower < [1, noise]) & ([1, noise] < upper))
    assert (abs(np.mean(inside, axis=0) - 0.95) < 0.035).all()


@pytest.mark.parametrize("method", ["greedy", "exact"])
def test_the_earlier_of_two_copies_gets_the_arcs_in_any_units(method):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x, e, f = rng.normal(size=(3, 3000))
        rows = pd.DataFrame({"x": x, "copy": x, "y": x + e, "z": f - x})
        for table in (
            rows,
            rows * 10 ** rng.uniform(-6, 6, 4),
            rows * [1, -1, 1, 1] + [0, 1e8, 0, 0],
        ):
            found = bn.search(table, method, nodes="conjugate")
            assert [{*arc} for arc in found.arcs if "copy" in arc] == [{"x", "copy"}]


def test_one_pass_for_several_sets_of_parents_changes_no_score():
    net = random_network(np.random.default_rng(1), 5, 4)
    source = as_source(net.sample(20_000))
    real, discrete = source.variables.continuous, np.flatnonzero(source.variables.sizes)
    sets = [(*pair, real[1]) for pair in itertools.combinations(discrete, 2)]
    children = np.full(len(sets), real[0])
    alone = [mixed_score(source)(children[:1], padded([each]))[0] for each in sets]
    assert np.allclose(mixed_score(source)(children, padded(sets)), alone, rtol=1e-12)


@pytest.mark.parametrize("gaps", [[0], [1, 4], [0, 2, 3, 5], range(6)])
def test_wholly_missing_columns_are_filled_by_dense_conditioning(gaps):
    rng = np.random.default_rng(0)
    net = random_network(rng, 0, 6)
    mean, cov = net.moments()
    hidden, table = list(mean.index[list(gaps)]), net.sample(30).set_axis(range(30, 0, -1))
    seen = mean.index.drop(hidden)
    gain = np.linalg.solve(cov.loc[seen, seen], cov.loc[seen, hidden])
    expected = mean[hidden].to_numpy() + (table[seen] - mean[seen]).to_numpy() @ gain
    for gap in np.nan, None:
        gappy = table.assign(**dict.fromkeys(hidden, gap), note="kept")
        filled = net.impute(gappy)
        assert np.allclose(filled[hidden], expected) and (filled[hidden].dtypes == "float64").all()
        assert filled.drop(columns=hidden).equals(gappy.drop(columns=hidden))
        assert gappy[hidden].isna().all(axis=None)
    if len(hidden) > 1:
        narrower = net.impute(gappy.drop(columns=hidden[0]))
        assert hidden[0] not in narrower and np.allclose(narrower[hidden[1:]], expected[:, 1:])


def test_a_long_table_on_a_sparse_graph_gives_least_squares():
    x = np.random.default_rng(0).normal(size=(30_000, 40)).cumsum(axis=1)
    table = pd.DataFrame(x + 1e8).add_prefix("x")
    dag = bn.DAG([*itertools.pairwise(table), ("x0", "x39")])
    slopes = np.linalg.lstsq(np.column_stack([x[:, [0, 38]], np.ones(len(x))]), x[:, 39])[0]
    net = bn.fit(dag, table, nodes="conjugate")
    assert np.allclose(net.equation("x39")[["x0", "x38"]], slopes[:2], atol=1e-4)
    weighted = bn.fit(dag, table.assign(cases=1), weights="cases", nodes="conjugate")
    for name in table:
        assert np.allclose(net.equation(name), weighted.equation(name), rtol=1e-9, atol=1e-3)
    with pytest.raises(bn.InputError, match="'x7'"):
        bn.fit(dag, table.assign(x7=table.x7 * 1e160), nodes="conjugate")


@pytest.mark.parametrize("wishart_precision", [None, 4])
def test_update_keeps_the_default_prior_of_the_first_fit(wishart_precision):
    """The oracle is the Normal-Wishart update, written out, on all the rows at once."""
    x = np.random.default_rng(0).normal(size=(60, 2)) @ [[1, 0.5], [0, 1]] * [1e-5, 300]
    table, first = pd.DataFrame(x, columns=["a", "b"]), x[:20]
    net = bn.fit(
        bn.DAG([("a", "b")]), table[:20], nodes="conjugate", wishart_precision=wishart_precision
    )
    net = net.update(table[20:21]).update(table[21:])
    unexplained = (1 - np.corrcoef(first.T)[0, 1] ** 2) * 19 / 18
    size, freedom = (1, 64) if wishart_precision else (unexplained / 10, 58)
    nu, distance = first.mean(axis=0), x.mean(axis=0) - first.mean(axis=0)
    T = np.diag(first.var(axis=0, ddof=1)) * size / (size + 1) + 59 * np.cov(x.T)
    T += 60 * size / (60 + size) * np.outer(distance, distance)
    centre, slope = nu + 60 / (60 + size) * distance, T[0, 1] / T[0, 0]
    variance = (T[1, 1] - slope * T[0, 1]) / (freedom - 2) * (1 + 1 / (60 + size)) * 62 / 61
    expected = centre[1] - slope * centre[0], slope, variance**0.5
    assert np.allclose(net.equation("b"), [expected], rtol=1e-10, atol=0)


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_column_with_gaps_gets_no_arc(seed):
    rng = np.random.default_rng(seed)
    group, a = np.resize(list("uvw"), 300), rng.normal(size=300)
    table = pd.DataFrame({"group": group, "a": a, "b": a + rng.normal(size=300), "steady": 3.5})
    found = bn.search(table.mask(rng.random(table.shape) < 0.05), nodes="conjugate")
    assert {frozenset(arc) for arc in found.arcs} == {frozenset("ab")}


@pytest.mark.filterwarnings("error")
def test_a_discretiser_quietly_cuts_the_columns_that_a_table_has():
    cutter = bn.Discretiser({"length": [1], "depth": [2]})
    found = cutter.transform(pd.DataFrame({"length": [0.5, 1.5], "island": ["a", "b"]}))
    assert found.to_dict("list") == {"length": ["(-inf, 1]", "(1, inf)"], "island": ["a", "b"]}
    with pytest.raises(bn.InputError, match="'detph'"):
        cutter.transform(pd.DataFrame({"length": [0.5], "detph": [1.5]}))


@pytest.mark.parametrize("seed", range(6))
def test_a_family_is_fitted_the_same_alone_and_among_wider_ones(seed):
    rng = np.random.default_rng(seed)
    truth = random_network(rng, 2, 12, 0.6)
    rows = truth.sample([6, 40, 400][seed % 3], seed=seed)
    whole = bn.fit(truth.dag, rows, nodes="conjugate")
    for node in rows.select_dtypes(float):
        alone = bn.fit(
            bn.DAG([(p, node) for p in truth.dag.parents(node)], [node]), rows, nodes="conjugate"
        )
        assert np.allclose(whole.equation(node), alone.equation(node), rtol=1e-6)


def partly_shown(n, share, seed=0):
    rng = np.random.default_rng(seed)
    x, e = rng.normal(size=(2, n))
    return pd.DataFrame({"x": np.where(rng.permutation(n) < share * n, x, np.nan), "y": x + e})


def test_updates_with_one_seed_do_not_repeat_their_noise():
    rows, spreads = partly_shown(2000, 0.5), []
    for step in 0, 1:
        net = bn.fit(bn.DAG([("x", "y")]), rows[:100], chains=300, nodes="conjugate")
        for k in range(1, 20):
            net = net.update(rows[100 * k : 100 * k + 100], seed=k * step)
        spreads.append(net.coefficients("y").sd.mean())
    assert np.isclose(*spreads, rtol=0.07)


def test_chains_run_long_enough_when_a_parent_shows_few_values():
    def spread(**options):
        tables = (partly_shown(60, 0.1, seed) for seed in range(6))
        fits = (
            bn.fit(bn.DAG([("x", "y")]), rows, chains=600, nodes="conjugate", **options)
            for rows in tables
        )
        return np.mean([np.ptp(net.coefficients("y").loc["x", ["lower", "upper"]]) for net in fits])

    # From seed to seed these move by 2%. With only the sweeps that EM suggests, the ratio is 0.87.
    assert spread() > 0.93 * spread(sweeps=250)


def test_a_discretiser_copies_the_rest_of_a_table_as_it_is():
    notes = pd.Series(list("abcd"), dtype=object)
    table = pd.DataFrame({"note": notes, "x": [0.5, 1.5, 2.5, np.nan], "n": 1}).set_axis([7] * 4)
    table.attrs["source"] = "invented"
    cut = bn.Discretiser({"x": [1, 2]}).transform(table)
    pd.testing.assert_frame_equal(cut.drop(columns="x"), table.drop(columns="x"))
    kind = pd.CategoricalDtype(["(-inf, 1]", "(1, 2]", "(2, inf)"], ordered=True)
    assert cut.x.dtype == kind and cut.x.cat.codes.tolist() == [0, 1, 2, -1]
    cut.iloc[0, 2] = 5
    assert cut.attrs == table.attrs and (table.n == 1).all()


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_late_state_is_as_if_it_had_been_declared(gaps):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("xyz"))
    rows = rows.assign(g=rng.choice(["a", "b"], 80), h=rng.choice(["u", "v"], 80))
    early, late = rows.mask(rng.random(rows.shape) < gaps), rows.assign(h=["u", "w"] * 40)
    dag = bn.DAG([("g", "h"), ("g", "y"), ("h", "y"), ("x", "y"), ("h", "z")])
    declared = early.astype({"h": pd.CategoricalDtype(["u", "v", "w"])})
    surprised, forewarned = (
        bn.fit(dag, first, nodes="conjugate").update(late) for first in (early, declared)
    )
    tolerance = 0.05 if gaps else 1e-12  # EM gives a declared state some of the gaps
    for node in "xy":
        means = (net.equation(node).Intercept for net in (surprised, forewarned))
        assert np.allclose(*means, atol=tolerance)
    assert np.allclose(surprised.cpt("h"), forewarned.cpt("h"), atol=tolerance)
    assert np.isfinite(surprised.coefficients("z")[["lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize("seed", range(NETWORKS))
@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
def test_soft_evidence_is_a_mixture_of_hard_evidence(seed):
    rng = np.random.default_rng(seed)
    net = random_network(rng, 3, 4)
    node = f"d{rng.integers(3)}"
    hard = {name: rng.normal() for name in ("x2", "x3") if rng.random() < 0.7}
    odds = dict(zip(net.states(node), rng.permutation([0, 1, 4]).tolist(), strict=False))
    given, cases = hard | {node: odds}, [hard | {node: state} for state in odds]
    joint = np.array([net.probability(case) for case in cases]) * list(odds.values())
    shares = joint / joint.sum()
    assert np.isclose(net.probability(given), joint.sum())

    other = "d0" if node != "d0" else "d1"
    chances = shares @ [net.query(other, case) for case in cases]
    beliefs = [net.query("x0", case) for case in cases]
    mean = shares @ [each.mean() for each in beliefs]
    variance = shares @ [each.var() + (each.mean() - mean) ** 2 for each in beliefs]
    marginals = net.marginals(given)
    for found in (marginals, {name: net.query(name, given) for name in (node, other, "x0")}):
        assert np.allclose(found[node], shares) and np.allclose(found[other], chances)
        assert np.allclose([found["x0"].mean(), found["x0"].var()], [mean, variance])
    assert np.allclose([each.squeeze() for each in net.moments(["x0"], given)], [mean, variance])
    assert net.most_probable(given, [node])[node] == list(odds)[shares.argmax()]
    drawn = net.sample(4000, seed, given)
    assert np.allclose(drawn[node].value_counts(normalize=True, sort=False), shares, atol=0.04)
    assert abs(drawn.x0.mean() - mean) < 5 * np.sqrt(variance / 4000)
    sure = net.with_precision(1e9)
    assert np.allclose(sure.interval(other, given, draws=20)["mean"], chances, atol=0.01)
    assert np.allclose(sure.intervals(given, draws=20).loc[node, "mean"], shares, atol=0.01)
