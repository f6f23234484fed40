"""One suite for every kind of node: brute force, identities and simulation-based calibration."""

import itertools
import json
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import bayesnb as bn
from bayesnb.engine.data.dataset import as_cases
from bayesnb.engine.io.sources import as_source
from bayesnb.engine.nodes.log_linear import LogLinear, within_bins
from bayesnb.engine.nodes.terms import RESERVED

KINDS = {
    "table": ("colour", ["group", "rating"]),
    "logistic": ("ill", ["group", "dose"]),
    "categorical": ("colour", ["dose", "ill"]),
    "ordinal": ("rating", ["group", "dose"]),
    "linear": ("level", ["group", "dose"]),
    "bounded line": ("visits", ["dose"]),
    "histogram": ("cost", ["group", "dose"]),
    "count": ("visits", ["ill", "dose"]),
}
NAMES = {"categorical": "logistic", "bounded line": "linear", "count": "histogram"}
every_kind = pytest.mark.parametrize("kind", KINDS)


def invented(n, seed=0):
    rng = np.random.default_rng(seed)
    group, dose = rng.integers(3, size=n), rng.normal(size=n)
    ill = rng.random(n) < expit(dose + group - 1)
    cost = rng.lognormal(3 + dose / 2 + group / 3).round(2) * (rng.random(n) < expit(1 + dose))
    colours = np.array(["red", "green", "blue"])
    return pd.DataFrame(
        {
            "group": np.array(list("abc"))[group],
            "dose": dose,
            "ill": ill,
            "rating": (3 + dose + group / 2 + rng.normal(size=n)).round().clip(1, 5).astype(int),
            "colour": colours[(group + (rng.random(n) < expit(dose))) % 3],
            "level": 2 * dose - group + rng.normal(size=n),
            "cost": cost,
            "visits": rng.poisson(np.exp(1.2 + dose / 2 + ill / 2)),
        }
    )


def fitted(kind, rows, **options):
    child, parents = KINDS[kind]
    arcs = [(parent, child) for parent in parents]
    return bn.fit(arcs, rows, nodes={child: NAMES.get(kind, kind)}, **options)


@cache
def example(kind):
    net, child = fitted(kind, invented(600)), KINDS[kind][0]
    assert net.summary().loc[child, "node"] == NAMES.get(kind, kind)
    return net, child, invented(1, seed=5).iloc[0][KINDS[kind][1]].to_dict()


def grid_of(net, name, points=4001):
    """Every value of a variable, or a fine grid over it, with the width of each."""
    if (states := net.variables.states[net.variables.index(name)]) is not None:
        return list(states), np.ones(len(states))
    if name == "visits":
        return np.arange(400.0), np.ones(400)
    edges = np.linspace(-14, 14, points)
    if name == "cost":  # the heap at zero is one step of the resolution wide
        edges = np.r_[-0.005, np.geomspace(0.005, 1e6, 5 * points)]
        return np.r_[0, (edges[2:] + edges[1:-1]) / 2], np.diff(edges)
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


def masses(net, name, given):
    """The joint probability of `given` and each point of the grid, from complete rows alone."""
    values, widths = grid_of(net, name)
    rows = pd.DataFrame({name: values}).assign(**given)
    return np.array(values), np.exp(net.log_probability(rows).to_numpy()) * widths


@every_kind
def test_probabilities_sum_to_one_and_give_the_query(kind):
    net, child, given = example(kind)
    values, joint = masses(net, child, given)
    assert joint.sum() == pytest.approx(net.probability(given), rel=0.004)
    belief, shares = net.query(child, given), joint / joint.sum()
    if isinstance(belief, pd.Series):
        assert np.allclose(belief, shares)
    else:
        middle = belief.ppf(0.6)
        assert belief.mean() == pytest.approx(shares @ values, abs=0.01 * belief.std())
        assert belief.cdf(middle) == pytest.approx(shares[values <= middle].sum(), abs=0.01)


@every_kind
def test_bayes_theorem_runs_backwards_through_the_node(kind):
    net, child, given = example(kind)
    given = given | {child: invented(1, seed=6)[child].item()}
    for parent in KINDS[kind][1]:
        rest = {name: value for name, value in given.items() if name != parent}
        values, joint = masses(net, parent, rest)
        belief = net.query(parent, rest)
        assert joint.sum() == pytest.approx(net.probability(rest), rel=0.004)
        if isinstance(belief, pd.Series):
            assert np.allclose(belief, joint / joint.sum())
        else:
            assert belief.mean() == pytest.approx(joint @ values / joint.sum(), abs=0.005)


@every_kind
def test_samples_follow_the_probabilities_and_are_possible(kind):
    net, child, given = example(kind)
    drawn, (values, joint) = net.sample(20_000, given=given)[child], masses(net, child, given)
    if isinstance(drawn.dtype, pd.CategoricalDtype):
        assert np.allclose(
            drawn.value_counts(normalize=True, sort=False), joint / joint.sum(), atol=0.012
        )
        return
    for cut in drawn.quantile([0.1, 0.5, 0.9]):
        assert (drawn <= cut).mean() == pytest.approx(
            joint[values <= cut].sum() / joint.sum(), abs=0.012
        )
    assert child == "level" or drawn.min() >= 0
    assert child != "visits" or (drawn % 1 == 0).all()


@every_kind
def test_update_is_near_one_fit_under_the_same_prior(kind):
    (net, child, given), more = example(kind), invented(900, seed=1)
    at_once, in_steps = net.update(more), net.update(more[:100]).update(more[100:])
    first, second = at_once.interval(child, given), in_steps.interval(child, given)
    width, before = first["upper"] - first["lower"], net.interval(child, given)
    assert (abs(first - second).max(axis=1) <= 0.06 * width).all()
    assert width.sum() < 0.85 * (before["upper"] - before["lower"]).sum()


@every_kind
def test_weights_are_repeated_rows(kind):
    rows = invented(200).assign(n=np.random.default_rng(0).integers(1, 4, 200))
    counted, repeated = (
        fitted(kind, rows, weights="n"),
        fitted(kind, rows.loc[rows.index.repeat(rows.n)]),
    )
    columns = list(counted.variables.names)
    assert np.allclose(
        counted.log_probability(rows[columns]), repeated.log_probability(rows[columns]), atol=1e-5
    )


@every_kind
def test_a_saved_node_answers_and_learns_as_before(kind, tmp_path):
    gappy = invented(300).mask(np.random.default_rng(0).random((300, 8)) < 0.05)
    net, (_, child, given) = fitted(kind, gappy), example(kind)
    net.save(tmp_path / "net.json")
    loaded, more = bn.load(tmp_path / "net.json"), invented(50, seed=2)
    assert loaded.interval(child, given).equals(net.interval(child, given))
    assert loaded.update(more).sample(5).equals(net.update(more).sample(5))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "table"])
def test_the_posterior_is_calibrated(kind):
    """Draw the truth from a posterior, simulate rows from it, update, and rank the truth."""
    net, rng, ranks = fitted(kind, invented(150)), np.random.default_rng(0), []
    node = net.posterior.nodes[net.variables.index(KINDS[kind][0])]
    x = as_cases(as_source(invented(300, seed=3), known=net.variables, extend=True))[
        list(node.family)
    ]
    last = -2  # a weight, and not the sd
    if isinstance(node, LogLinear):
        last = -1 - (node.terms.precision == RESERVED).sum()
    for truth in node.draw(200, rng):
        x[-1] = node.at(truth).sample(x, rng)
        after = node.fitted(x, np.ones(300), node.statistics)
        ranks.append((after.draw(99, rng)[:, last] < truth[last]).sum())
    assert stats.chisquare(np.bincount(np.array(ranks) // 20, minlength=5)).pvalue > 0.005


def test_a_line_that_is_cut_off_at_zero_is_recovered():
    x, noise = np.random.default_rng(0).normal(size=(2, 9000))
    rows = pd.DataFrame({"x": x, "y": 1 + x + noise}).query("y > 0")
    first = bn.fit([("x", "y")], rows[:500], nodes={"y": "linear"})
    net = first.update(rows[500:])
    for value in -1, 0, 2:  # least squares has a slope of 0.72
        truth, found = stats.truncnorm(-1 - value, np.inf, 1 + value), net.query("y", {"x": value})
        assert np.allclose([found.mean(), found.std()], [truth.mean(), truth.std()], atol=0.05)


@pytest.mark.parametrize("n", [8, 40, 400])
def test_a_line_on_a_column_that_piles_up_at_a_bound_stays_near_the_data(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    for y in (
        rng.exponential(np.exp(x / 2)),
        rng.beta(np.exp(x), 1),
        (x + rng.normal(size=n)).clip(0),
    ):
        net = bn.fit([("x", "y")], {"x": x, "y": y}, nodes={"y": "linear"}, continuous=["y"])
        assert net.sample(5000)["y"].mean() == pytest.approx(y.mean(), abs=2.5 * stats.sem(y))


def test_the_posterior_of_a_table_is_calibrated():
    net, rng, ranks = fitted("table", invented(150)), np.random.default_rng(0), []
    assert net.posterior.learned
    prior = net.counts("colour").to_numpy()[4]
    given = dict(zip(["group", "rating"], net.cpt("colour").index[4], strict=True))
    for truth in rng.dirichlet(prior, 100):
        rows = pd.DataFrame({"colour": rng.choice(net.states("colour"), 10, p=truth)}).assign(
            **given
        )
        after = net.update(rows).counts("colour").to_numpy()[4]
        ranks.append(stats.beta.cdf(truth[0], after[0], after[1:].sum()))
    assert stats.kstest(ranks, "uniform").pvalue > 0.005


@pytest.mark.parametrize("kind", ["logistic", "ordinal", "histogram"])
def test_the_evidence_is_the_integral_of_likelihood_times_prior(kind):
    """Importance sampling from the posterior checks Laplace's method."""
    (net, child, _), rng = example(kind), np.random.default_rng(0)
    node = net.posterior.nodes[net.variables.index(child)]
    x = as_cases(as_source(invented(600), known=net.variables))[list(node.family)]
    mode, factor, evidence = node.posterior
    drawn = node.draw(1000, rng)
    precision = np.diag(factor.T @ factor - node.statistics[:-1, :-1])
    logs = np.concatenate([node.log_prob(x, part).sum(axis=1) for part in np.split(drawn, 10)])
    logs += stats.norm.logpdf(drawn, 0, precision**-0.5).sum(axis=1)
    logs -= stats.norm.logpdf((drawn - mode) @ factor.T).sum(axis=1)
    logs -= np.log(factor.diagonal()).sum()

    evidence += np.sum(within_bins(node.margins[-1], x[-1]))
    assert logsumexp(logs) - np.log(1000) == pytest.approx(evidence, abs=0.7)


# Inference on whole networks.


@cache
def whole():
    rows = invented(800).assign(fahrenheit=lambda t: (1.8 * t.level + 32).round(3))
    arcs = [(parent, child) for child, parents in list(KINDS.values())[1:] for parent in parents]
    return bn.fit([*arcs, ("level", "fahrenheit")], rows), rows


def weighted_mean(net, target, given, n=200_000):
    """Likelihood weighting by hand, from the nodes alone. Returns the mean and its error."""
    rng, x, logs = np.random.default_rng(1), np.zeros((len(net.variables), n)), np.zeros(n)
    for i in net.dag.order:
        node, name = net.posterior.nodes[i], net.variables.names[i]
        if name in given:
            x[i] = net.variables.code(i, given[name])
            logs += node.log_prob(x[list(node.family)])
        else:
            x[i] = node.sample(x[list(node.family)], rng)
    weights, values = np.exp(logs - logsumexp(logs)), x[net.variables.index(target)]
    mean = weights @ values
    return mean, np.sqrt(weights**2 @ (values - mean) ** 2), logsumexp(logs) - np.log(n)


def test_annealing_through_a_tight_line_agrees_with_observing_its_parent():
    net, _ = whole()
    assert net.summary().loc["fahrenheit", "node"] == "linear"
    assert net.query("fahrenheit", {"level": 3}).std() < 0.001
    rest = {"visits": 9, "colour": "red"}
    exact, found = (
        net.query("dose", rest | {"level": -3.0}),
        net.query("dose", rest | {"fahrenheit": 26.6}),
    )
    assert exact.standard_error == 0 < found.standard_error
    assert found.mean() == pytest.approx(exact.mean(), abs=4 * found.standard_error)
    densities = [
        net.probability(rest | given, log=True) for given in ({"level": -3.0}, {"fahrenheit": 26.6})
    ]
    assert densities[0] - np.log(1.8) == pytest.approx(densities[1], abs=0.06)


def test_a_density_through_a_tight_line_needs_no_long_annealing(monkeypatch):
    from bayesnb.engine.simulation import annealing

    monkeypatch.setattr(annealing, "MOST_STEPS", 3)
    net, rest = whole()[0], {"visits": 9}
    exact = net.probability(rest | {"level": -3.0}, log=True) - np.log(1.8)
    found = net.probability(rest | {"fahrenheit": 26.6}, log=True, error=0.02)
    assert found == pytest.approx(exact, abs=0.1)


def test_simulation_agrees_with_likelihood_weighting():
    net, given = whole()[0], {"rating": 1, "visits": 12, "cost": 0}
    for target in ("level", "fahrenheit"):
        mean, error, log_evidence = weighted_mean(net, target, given)
        found = net.query(target, given)
        assert found.mean() == pytest.approx(mean, abs=4 * np.hypot(error, found.standard_error))
    assert net.probability(given, log=True) == pytest.approx(log_evidence, abs=0.05)


def test_the_stated_error_is_the_spread_between_seeds():
    net, given = whole()[0], {"fahrenheit": 45, "rating": 1}
    answers = [net.query("dose", given, seed, error=0.03) for seed in range(25)]
    spread, stated = (
        np.std([a.mean() for a in answers]),
        np.mean([a.standard_error for a in answers]),
    )
    assert 0.4 < spread / stated < 1.6 and stated <= 0.06 * answers[0].std()
    with pytest.raises(bn.LimitError, match="error=0.005"):
        net.query("dose", given, error=0)


@pytest.mark.parametrize("nodes", ["auto", "conjugate"])
@pytest.mark.parametrize("low", [0.5, 4.5])
def test_a_range_gives_the_truncated_normal(nodes, low):
    net = bn.fit([("dose", "level")], invented(500), nodes=nodes)
    (mean, sd), line = net.equation("dose").iloc[0], net.equation("level").iloc[0]
    given, tail = (
        {"dose": pd.Interval(low, np.inf)},
        stats.truncnorm((low - mean) / sd, np.inf, mean, sd),
    )
    assert net.query("dose", given).mean() == pytest.approx(tail.mean(), abs=0.003)
    found = net.query("level", given)
    expected = line["Intercept"] + line["dose"] * tail.mean()
    assert found.mean() == pytest.approx(expected, abs=4 * found.standard_error)
    assert net.probability(given) == pytest.approx(stats.norm.sf(low, mean, sd), rel=0.01)
    assert net.sample(200, given=given)["dose"].min() > low
    ends = net.interval("level", given).loc["mean"]
    assert ends["lower"] < expected < ends["upper"]


def test_impossible_evidence_is_refused():
    net, _ = whole()
    with pytest.raises(bn.InputError, match="probability zero"):
        net.query("ill", {"cost": pd.Interval(-5, -1)})
    with pytest.raises(bn.InputError, match="probability zero"):
        net.do({"dose": 1}).query("ill", {"dose": 2})


def test_rows_get_the_answers_of_single_cases():
    net, rows = whole()
    gappy = rows[:6].mask(np.random.default_rng(3).random((6, 9)) < 0.35)
    chances, means = net.predict_proba("ill", gappy), net.predict("level", gappy)
    logs, filled = net.log_probability(gappy), net.impute(gappy, "marginal")
    assert filled.notna().all(axis=None)
    for k, row in gappy.iterrows():
        level = net.query("level", row.drop("level"), error=0.02)
        assert np.allclose(chances.loc[k], net.query("ill", row.drop("ill"), error=0.02), atol=0.06)
        assert means.at[k, "mean"] == pytest.approx(level.mean(), abs=0.2 * level.std())
        assert logs[k] == pytest.approx(net.probability(row, log=True, error=0.02), abs=0.2)


def test_most_probable_is_the_best_of_the_joint_query():
    net, given, targets = whole()[0], {"dose": 0.3, "visits": 2}, ["group", "ill", "rating"]
    best = dict(zip(targets, net.query(targets, given).idxmax(), strict=True))
    assert net.most_probable(given, targets) == best


def test_information_and_influence_take_any_kinds():
    net, _ = whole()
    bits = net.information("ill", {"dose": 0.0})
    joint = net.query(["ill", "group"], {"dose": 0.0}).unstack().to_numpy()
    exact = (joint * np.log2(joint / np.outer(joint.sum(1), joint.sum(0)))).sum()
    assert bits["group"] == pytest.approx(exact, abs=0.01) and net.information("dose")["group"] == 0
    moved = net.influence("cost", {"dose": 2.0, "colour": "red"})
    assert moved.index[0] == "dose" and moved.loc["dose", "favours"] == "higher"


def test_intervals_cover_when_parents_are_missing_at_random():
    inside = []
    for seed in range(40):
        rows = invented(200, seed)
        rows["dose"] = rows["dose"].mask(
            np.random.default_rng(seed).random(200) < 0.2 + 0.3 * rows["ill"]
        )
        net = bn.fit(
            [("dose", "level"), ("group", "level"), ("dose", "ill"), ("group", "ill")],
            rows,
            seed=seed,
        )
        for node, state, truth in [("level", "mean", 2 * 0.5 - 1), ("ill", True, expit(0.5))]:
            ends = net.interval(node, {"dose": 0.5, "group": "b"}, level=0.9, draws=400).loc[state]
            inside.append(ends["lower"] < truth < ends["upper"])
    assert 0.8 <= np.mean(inside) <= 0.98


def test_a_latent_class_is_found_behind_continuous_children():
    rng = np.random.default_rng(0)
    hidden = rng.random(600) < 0.3
    rows = pd.DataFrame(rng.normal(size=(600, 3)) + 2.5 * hidden[:, None], columns=list("abc"))
    net = bn.fit([("z", name) for name in rows], rows, latent={"z": 2})
    agreement = np.mean((net.predict_proba("z", rows)[0] > 0.5) == hidden)
    assert max(agreement, 1 - agreement) > 0.95
    assert net.query("z").min() == pytest.approx(hidden.mean(), abs=0.04)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_rows_beyond_the_sample_count_in_streams_and_on_dask(gaps, monkeypatch, tmp_path):
    import dask.dataframe as dd

    from bayesnb.engine.missing import hot_deck

    rows = invented(3000)[["group", "dose", "ill", "level"]]
    rows["dose"] = rows["dose"].mask(np.random.default_rng(0).random(3000) < gaps)
    arcs = list(itertools.product(["group", "dose"], ["ill", "level"]))
    held = bn.fit(arcs, rows).coefficients("ill").loc["dose"]
    monkeypatch.setattr(hot_deck, "MAX_CHOOSING_ROWS", 500)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for net in (
        bn.fit(arcs, tmp_path / "rows.csv", stream=True),
        bn.fit(arcs, dd.from_pandas(rows, 3)),
    ):
        found = net.coefficients("ill").loc["dose"]
        assert net.posterior.cases == 3000 and found["sd"] == pytest.approx(held["sd"], rel=0.15)
        assert found["mean"] == pytest.approx(held["mean"], abs=0.6 * held["sd"])


def test_update_adds_a_new_state_to_every_kind():
    net, rows = whole()
    more = rows[:300].assign(group="d", level=rows["level"][:300] + 10, colour="black", rating=6)
    after = net.update(more.assign(fahrenheit=1.8 * more["level"] + 32))
    assert after.states("group")[-1] == "d" and after.query("group")["d"] == pytest.approx(
        3 / 11, abs=0.01
    )
    assert after.query("level", {"group": "d", "dose": 0}).mean() == pytest.approx(9, abs=0.3)
    assert after.query("rating", {"group": "d", "dose": 0}).idxmax() == 6
    assert after.query("colour")["black"] == pytest.approx(3 / 11, abs=0.05)


def test_a_damaged_file_is_refused_or_still_answers(tmp_path):
    path, rng = tmp_path / "net.json", np.random.default_rng(0)
    bn.fit([("group", "cost"), ("dose", "cost"), ("dose", "ill")], invented(60)).save(path)
    text, refused = path.read_text(), 0
    for _ in range(150):
        part = document = json.loads(text)
        key = "model"
        while isinstance(part[key], dict | list) and part[key] and rng.random() < 0.93:
            part = part[key]
            key = list(part if isinstance(part, dict) else range(len(part)))[
                rng.integers(len(part))
            ]
        part[key] = [None, "x", -1, 0, [], 1e308, 10**400][rng.integers(7)]
        path.write_text(json.dumps(document))
        try:
            with warnings.catch_warnings(action="ignore"):
                assert np.isfinite(bn.load(path).query("ill", {"dose": 0, "cost": 5})).all()
        except bn.InputError:
            refused += 1
    assert refused > 75


def test_a_kind_that_cannot_fit_is_refused():
    rows = invented(100)
    for nodes, message in [
        ({"dose": "logistic"}, "'dose' is continuous"),
        ({"ill": "table"}, "continuous parent 'dose'"),
        ({"ill": "probit"}, "one of"),
        ("flexible", "dict of kinds"),
    ]:
        with pytest.raises(bn.InputError, match=message):
            bn.fit([("dose", "ill")], rows, nodes=nodes)
