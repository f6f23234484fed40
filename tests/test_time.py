"""Networks over time: against statsmodels, pyAgrum and sums over every path."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from scipy.stats import norm

import bayesnb as bn
from bayesnb.api.app.cli import main
from bayesnb.engine.base.errors import ConvergenceWarning
from bayesnb.engine.simulation import series

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.engine.base.errors.Notice")
NILE = bn.datasets.load("nile")


def var_series(n, seed=0):
    rng, x = np.random.default_rng(seed), np.zeros((n, 2))
    for t in range(1, n):
        x[t, 0] = 0.7 * x[t - 1, 0] + rng.normal()
        x[t, 1] = 0.5 * x[t - 1, 0] + 0.4 * x[t - 1, 1] + rng.normal()
    return pd.DataFrame(x, columns=["a", "b"]).assign(t=range(n))


def random_dynamic(seed):
    """Three binary variables at up to two lags, and a static one."""
    rng = np.random.default_rng(seed)
    lags = int(rng.integers(1, 3))
    names = ["s", *(f"{v}[t-{k}]" if k else v for k in range(lags, -1, -1) for v in "abc")]
    tables = {}
    for j, name in enumerate(names):
        parents = [p for p in names[:j] if rng.random() < 0.35]
        rows = rng.dirichlet([1, 1], 2 ** len(parents))
        if parents:
            index = pd.MultiIndex.from_product([["n", "y"]] * len(parents), names=parents)
            tables[name] = pd.DataFrame(rows, index, ["n", "y"])
        else:
            tables[name] = dict(zip("ny", rows[0], strict=True))
    return bn.DynamicNetwork(bn.DiscreteNetwork.from_tables(tables), static=["s"])


def evidence(history):
    cells = history.stack().dropna().items()
    return {name if name == "s" else f"{name}[{t}]": value for (t, name), value in cells}


def random_history(seed, n):
    rng = np.random.default_rng(seed)
    history = pd.DataFrame(rng.choice(["n", "y", None], (n, 3)), columns=list("abc"))
    return history.assign(s=[None, "y"][seed % 2])


@pytest.mark.parametrize("seed", range(12))
def test_filter_smoother_and_forecast_agree_with_the_unrolled_network(seed):
    net, history = random_dynamic(seed), random_history(seed, 6)
    whole, given = net.unroll(8), evidence(history)
    for name in "abcs":
        nodes = [name if name == "s" else f"{name}[{t}]" for t in range(8)]
        smoothed = [whole.query(node, given) for node in nodes]
        filtered = [whole.query(nodes[t], evidence(history[: t + 1])) for t in range(6)]
        assert np.allclose(net.smooth(name, history), smoothed[:6])
        assert np.allclose(net.filter(name, history), filtered)
        assert name == "s" or np.allclose(net.forecast(name, history, 2), smoothed[6:])


@pytest.mark.parametrize("seed", range(4))
def test_particles_and_paths_agree_with_the_sums(seed, monkeypatch):
    net, history = random_dynamic(seed), random_history(seed, 6)
    exact = net.smooth("a", history)
    sure = bn.DynamicNetwork(net.window.with_precision(1e8), net.static)
    for known in history[:1], history:
        assert np.allclose(sure.forecast("c", known, 4), net.forecast("c", known, 4), atol=0.02)
    monkeypatch.setattr(series, "SUMMED_STATES", 0)
    assert np.allclose(net.smooth("a", history), exact, atol=0.04)


def hidden_markov(n, seed=0):
    rng = np.random.default_rng(seed)
    states = (rng.random(n) < 0.1).cumsum() % 2
    return pd.DataFrame({"t": range(n), "y": rng.normal(2.5 * states, 1)})


REGIMES = [("z[t-1]", "z"), ("z", "y")]


@pytest.mark.parametrize("nodes", ["auto", "conjugate"])
def test_a_hidden_markov_model_is_learned_and_agrees_with_every_path(nodes):
    from statsmodels.tsa.api import MarkovRegression

    data = hidden_markov(500)
    net = bn.fit(REGIMES, data, time="t", latent={"z": 2}, nodes=nodes)
    peer = MarkovRegression(data.y, 2, switching_variance=nodes == "conjugate").fit()
    step, (means, sds) = net.cpt("z").to_numpy(), net.window.equation("y").to_numpy().T
    assert np.allclose(np.sort(means), np.sort(peer.params[2:4]), atol=0.05)
    assert np.allclose(
        np.sort(step.diagonal()), np.sort(peer.regime_transition[..., 0].diagonal()), atol=0.02
    )

    y, paths = data.y[:8].to_numpy(), np.array(list(itertools.product([0, 1], repeat=8)))
    first_means, first_sds = net.window.equation("y[t-1]").to_numpy().T
    weights = (net.cpt("z[t-1]").to_numpy().ravel() * norm.pdf(y[0], first_means, first_sds))[
        paths[:, 0]
    ]
    later = paths[:, 1:]
    weights *= (step[paths[:, :-1], later] * norm.pdf(y[1:], means[later], sds[later])).prod(axis=1)
    assert np.allclose(net.smooth("z", data[:8]).iloc[:, 1], weights @ paths / weights.sum())


def test_the_kalman_filter_and_smoother_agree_with_statsmodels():
    from statsmodels.tsa.api import UnobservedComponents

    flow = NILE.volume.where(~NILE.year.between(1890, 1899))
    equations = {
        "level[t-1]": {"Intercept": 1000, "sigma": 300},
        "volume[t-1]": {"Intercept": 0, "level[t-1]": 1, "sigma": 123},
        "level": {"Intercept": 0, "level[t-1]": 1, "sigma": 38},
        "volume": {"Intercept": 0, "level": 1, "sigma": 123},
    }
    net, history = bn.DynamicNetwork(bn.MixedNetwork.from_equations(equations)), flow.to_frame()
    model = UnobservedComponents(flow, "llevel")
    model.initialize_known([1000], [[300**2]])
    peer = model.smooth([123**2, 38**2])
    for ours, mean, variance in [
        (net.filter("level", history), peer.filtered_state, peer.filtered_state_cov),
        (net.smooth("level", history), peer.smoothed_state, peer.smoothed_state_cov),
    ]:
        assert np.allclose(ours["mean"], mean[0]) and np.allclose(ours.sd**2, variance[0, 0])
    assert np.allclose(net.forecast("volume", history, 5), peer.get_forecast(5).summary_frame())


@pytest.mark.parametrize("nodes", ["auto", "conjugate"])
def test_a_vector_autoregression_agrees_with_statsmodels(nodes):
    from statsmodels.tsa.api import VAR

    data = var_series(1000)
    found = bn.search(data.sample(frac=1, random_state=0), time="t", lags=2, nodes=nodes)
    assert set(found.arcs) == {("a[t-1]", "a"), ("a[t-1]", "b"), ("b[t-1]", "b")}
    assert not found.unoriented
    full = [*itertools.product(["a[t-1]", "b[t-1]"], "ab"), ("a", "b")]
    ours = bn.fit(full, data, time="t", nodes=nodes).forecast("b", data, 6)
    mean, lower, upper = VAR(data[["a", "b"]]).fit(1).forecast_interval(data[["a", "b"]].values, 6)
    assert ours.index.tolist() == list(range(1000, 1006))
    assert np.allclose(ours["mean"], mean[:, 1], atol=0.06)
    assert np.allclose(ours[["lower", "upper"]], np.c_[lower[:, 1], upper[:, 1]], atol=0.15)


@pytest.mark.parametrize("nodes", [{"a": "linear"}, "conjugate"])
def test_a_forecast_has_the_doubt_that_least_squares_has(nodes):
    from statsmodels.api import OLS, add_constant

    data = var_series(20)
    net = bn.fit([("a[t-1]", "a")], data, time="t", nodes=nodes)
    far = net.forecast("a", pd.DataFrame({"t": [0, 1], "a": [0, 12.0]})).iloc[0]
    peer = OLS(data.a.values[1:], add_constant(data.a.values[:-1])).fit()
    theirs = peer.get_prediction([1, 12]).summary_frame().iloc[0]
    width = theirs.obs_ci_upper - theirs.obs_ci_lower
    assert width > 2 * 4 * peer.scale**0.5 and abs((far.upper - far.lower) / width - 1) < 0.15


def test_a_long_chain_agrees_with_pyagrum(tmp_path):
    gum = pytest.importorskip("pyagrum")
    net, history = random_dynamic(1), random_history(1, 60)
    net.unroll(60).save(tmp_path / "chain.bifxml")
    engine = gum.LazyPropagation(peer := gum.loadBN(str(tmp_path / "chain.bifxml")))
    assert peer.size() == len(nodes := net.unroll(60).dag.nodes)
    engine.setEvidence({nodes.index(name): state for name, state in evidence(history).items()})
    theirs = [engine.posterior(nodes.index(f"a[{t}]")).toarray() for t in range(60)]
    assert np.allclose(net.smooth("a", history), theirs, atol=1e-5)


def test_a_trend_goes_on_beyond_the_training_range_even_with_skipped_steps():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"t": range(130), "x": np.exp(rng.normal(0.02, 0.005, 130).cumsum())})
    for known in data[:120], data[:120].drop([20, 21, 60, 90, 118]):
        ahead = bn.learn(known, time="t").forecast("x", known, 10)
        assert ahead.lower.iloc[-1] > known.x.max()
        assert abs(ahead["mean"].iloc[-1] / data.x.iloc[-1] - 1) < 0.05


@pytest.mark.parametrize("kind", ["streaks", "growth", "storm", "plain"])
def test_forecasts_cover_when_errors_persist_or_change_size(kind):
    rng, inside = np.random.default_rng(0), []
    for shocks in rng.normal(size=(40, 156)):
        x = {
            "streaks": signal.lfilter([1], [1, -0.7], shocks).cumsum(),
            "growth": np.exp((0.03 + 0.02 * shocks).cumsum()),
            "storm": (shocks * np.where(np.arange(156) < 125, 1, 4)).cumsum(),
            "plain": signal.lfilter([1], [1, -0.7], shocks),
        }[kind]
        past = pd.DataFrame({"t": range(150), "x": x[:150]})
        net = bn.fit([("x[t-1]", "x")], past, time="t", nodes={"x": "linear"})
        ahead = net.forecast("x", past, 6, level=0.9, draws=500)
        inside.append((ahead.lower < x[150:]) & (x[150:] < ahead.upper))
    assert 0.83 < np.mean(inside) < 0.96


def patients(n=200):
    rng = np.random.default_rng(0)
    smokes = rng.random(n) < 0.5
    ill = (rng.random((n, 5)) < np.where(smokes, 0.4, 0.1)[:, None]) * np.arange(5)
    columns = {"who": np.arange(n).repeat(5), "visit": np.tile(range(5), n)}
    return pd.DataFrame(columns | {"smokes": smokes.repeat(5), "ill": ill.cumsum(1).ravel() > 0})


@pytest.mark.parametrize("nodes", ["auto", "conjugate"])
def test_subjects_stay_apart_and_start_as_their_first_steps_did(nodes):
    data = patients()
    net = bn.learn(data.sample(frac=1, random_state=0), time="visit", subject="who", nodes=nodes)
    assert net.static == ("smokes",) and set(net.dag.parents("ill")) == {"smokes", "ill[t-1]"}
    assert net.query("ill[3]", {"ill[2]": True})[True] > 0.98  # nobody recovers
    assert net.query("ill[0]")[True] < 0.02
    ahead = net.forecast("ill", data[data.who < 3], 2)
    assert ahead.index.tolist() == list(itertools.product(range(3), [5, 6]))


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2001-01-31", periods=41, freq="ME"),
        pd.date_range("2001-01-01", periods=41, freq="QS"),
        pd.date_range("2021-01-01", periods=41, freq="B"),
        pd.date_range("2021-01-03", periods=41, freq="W"),
        pd.date_range("2021-03-01", periods=41, freq="D", tz="Europe/London"),
        pd.date_range("2021-03-27", periods=41, freq="h", tz="Europe/London"),
        pd.period_range("2001Q1", periods=41, freq="Q"),
        pd.timedelta_range("0s", periods=41, freq="5min"),
        pd.Index(np.arange(41) * 0.25),
        pd.Index(np.arange(41) * 5 + 1900),
    ],
    ids=lambda times: str(times[1]),
)
def test_any_even_clock_gives_the_same_answers_under_its_own_labels(times):
    data, arcs = var_series(40).drop([7, 38]), [("a[t-1]", "a")]
    plain = bn.fit(arcs, data, time="t", nodes="conjugate").forecast("a", data)
    data = data.assign(t=times[data.t])[::-1]
    net = bn.fit(arcs, data, time="t", nodes="conjugate")
    assert np.allclose(ahead := net.forecast("a", data), plain) and ahead.index[0] == times[40]
    assert net.smooth("a", data).index.tolist() == times[:40].tolist()


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([1, 2, 2, 3, 4, 5], {}, "repeated.*subject="),
        ([1, 2, 3, 4.5, 5.5, 6.5], {}, "irregular"),
        ([202010, 202011, 202012, 202101, 202102, 202103], {}, "irregular"),
        ([1, 2, None, 4, 5, 6], {}, "missing in 1 rows"),
        ([0, 2, 4, 6, 8, 9], {}, "irregular"),
        (list("uvwxyz"), {}, "numbers or dates"),
        (range(6), {"lags": 6}, "too short"),
        (range(6), {"lags": 0}, "lags"),
        (range(6), {"time": "when"}, "'when'"),
        (range(6), {"time": None, "lags": 2}, "time="),
        (range(6), {"subject": "a"}, "two rows"),
        (range(6), {"weights": "b"}, "weights"),
        (range(6), {"required": [("a", "a[t-1]")]}, "must end"),
    ],
)
def test_bad_series_are_refused(times, options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.learn(var_series(6).assign(t=times), **{"time": "t"} | options)


def test_a_history_that_few_particles_explain_gets_a_warning():
    data = var_series(200).assign(a=lambda rows: rows.a.round())
    net = bn.fit([("a[t-1]", "a")], data, time="t", continuous=["a"], nodes={"a": "linear"})
    with pytest.warns(ConvergenceWarning, match="particles"):
        net.smooth("a", pd.DataFrame({"t": [0, 2], "a": [0, 15]}))


def test_saved_and_unrolled_networks_give_the_same_answers(tmp_path):
    data = var_series(200).assign(high=lambda rows: rows.a + rows.b.shift(fill_value=0) > 1)
    net = bn.learn(data, time="t")
    net.save(path := tmp_path / "net.json")
    assert bn.load(path).forecast("high", data, 3).equals(net.forecast("high", data, 3))
    net.unroll(4).save(path)
    given = {f"{name}[1]": value for name, value in data.iloc[-1].drop("t").items()}
    ahead = net.forecast("b", data, 2).iloc[-1]
    for unrolled in net.unroll(4), bn.load(path):
        belief = unrolled.query("b[3]", given)
        assert np.allclose([belief.mean(), belief.std()], ahead[["mean", "sd"]], atol=0.07)
    drawn, place = net.unroll(4).posterior.draw(2), unrolled.variables.index
    assert (drawn[place("b[2]")] == drawn[place("b[3]")]).all()
    with pytest.raises(bn.InputError, match="unroll"):
        random_dynamic(0).save(tmp_path / "net.bif")


def test_the_saved_format_still_opens_and_damage_is_refused(tmp_path):
    path = Path(__file__).parent / "saved_models/v4_dynamic.json"
    ahead = bn.load(path).forecast("volume", NILE, 2)
    assert ahead.index.tolist() == [1971, 1972] and np.allclose(ahead["mean"], [829, 874], atol=8)
    for key, value in [("static", ["volume"]), ("kind", "x"), ("clock", {}), ("steps", -1)]:
        document = json.loads(path.read_text())
        document["model"][key] = value
        (tmp_path / "damaged.json").write_text(json.dumps(document))
        with pytest.raises(bn.InputError, match="damaged"):
            bn.load(tmp_path / "damaged.json")


def test_the_command_line_learns_a_series_and_answers_about_its_steps(tmp_path, capsys):
    data, model = str(tmp_path / "patients.csv"), str(tmp_path / "net.json")
    patients().to_csv(data, index=False)
    assert (
        main(["learn", data, "--time", "visit", "--subject", "who", "--lags", "2", "-o", model])
        == 0
    )
    assert "ill[t-1] -> ill" in capsys.readouterr().out
    assert main(["query", model, "ill[6]", "--given", "smokes=True"]) == 0
    assert (
        f"{bn.load(model).query('ill[6]', {'smokes': True}).iloc[1]:.4f}" in capsys.readouterr().out
    )


def test_an_effect_of_a_change_is_found_and_a_required_arc_is_kept():
    rng = np.random.default_rng(0)
    moves = rng.standard_t(4, 300)
    data = pd.DataFrame({"t": range(300), "x": moves.cumsum(), "z": rng.exponential(size=300)})
    data["y"] = moves + rng.normal(size=300)
    found = bn.search(data, time="t", order=["x", "y"], required=[("z[t-1]", "y")])
    assert set(found.parents("y")) == {"x", "x[t-1]", "z[t-1]"}
