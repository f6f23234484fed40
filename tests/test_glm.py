"""bn.glm against reference posteriors, statsmodels and exact answers, and on awkward data."""

import json
import math
import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, log_softmax

import bayesnb as bn
from bayesnb.api.regression.glm_posterior import Passes, find_mode
from bayesnb.engine.families.counts import NegativeBinomial, Poisson
from bayesnb.engine.io.sources import as_frames
from bayesnb.engine.linear_models.response import Outcomes
from bayesnb.engine.montecarlo.pareto import smooth_weights

FAMILIES = ["binomial", "poisson", "negative_binomial", "gamma", "gaussian"]
SEPARATED = pd.DataFrame({"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]})
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def simulated(family, n=60, k=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, k))
    eta = 0.3 + X @ rng.normal(size=k) / (1 + np.sqrt(k))
    y = {
        "binomial": rng.binomial(1, expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.negative_binomial(1, 1 / (1 + np.exp(eta + 1))),
        "gamma": rng.gamma(2, np.exp(eta)),
        "gaussian": rng.normal(eta),
    }[family]
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def assert_close(fit, mean, sd):
    mean, sd = pd.Series(mean), pd.Series(sd)
    assert ((fit.mean()[mean.index] - mean).abs() < 0.05 * sd).all()
    assert ((fit.std()[sd.index] / sd - 1).abs() < 0.05).all()


@pytest.mark.parametrize("method", ["mcmc", "importance"])
@pytest.mark.parametrize(
    "name, prior",
    [
        ("pima", {"prior_sd": 10}),
        ("wells", {"prior_sd": math.inf}),
        ("kidiq", {"prior_sd": math.inf, "dispersion_prior": stats.halfcauchy(0, 2.5)}),
        ("mesquite", {"prior_sd": math.inf, "dispersion_prior": "flat"}),
    ],
)
def test_reference_posteriors(shared, name, prior, method):
    want = json.loads((shared / "regression/expected.json").read_text())[name]
    path = shared / "regression" / want["file"]
    fit = bn.glm(want["formula"], path, want["family"], method=method, **prior)
    assert fit.converged
    assert_close(fit, want["mean"], want["sd"])
    if "sigma" in want:
        assert abs(fit.mean()["sigma"] - want["exact"]["sigma"]) < 0.05 * fit.std()["sigma"]
    if "log_evidence" in want:
        assert fit.log_evidence == pytest.approx(want["log_evidence"], abs=0.02)


@pytest.mark.parametrize("method", ["mcmc", "importance", "grid"])
def test_separated_data_under_a_proper_prior(method):
    fit = bn.glm("y ~ 0 + x", SEPARATED, prior_sd=2.5, method=method)
    assert_close(fit, {"x": 2.646}, {"x": 1.493})
    if method == "grid":
        assert fit.summary().loc["x", ["mean", "sd"]].round(3).tolist() == [2.646, 1.493]


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("method", ["mcmc", "laplace", "grid", "importance"])
def test_separation_under_a_flat_prior_is_named(link, method):
    quasi = pd.concat([SEPARATED, pd.DataFrame({"x": 0, "y": [0, 1]})])
    for formula, rows in [("y ~ 0 + x", SEPARATED), ("y ~ x", SEPARATED), ("y ~ x", quasi)]:
        with pytest.raises(bn.InputError, match="separation"):
            bn.glm(formula, rows, prior_sd=math.inf, method=method, link=link)


def test_an_outlying_row_is_not_separation():
    rows = simulated("binomial", k=1)
    alone = bn.glm("y ~ x0", rows, prior_sd=math.inf, method="laplace").mean()
    rows.loc[60] = 1e6, float(alone["x0"] > 0)
    assert np.allclose(bn.glm("y ~ x0", rows, prior_sd=math.inf, method="laplace").mean(), alone)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("prior_sd", [None, 1e6])
def test_default_follows_the_grid_on_separated_data(link, prior_sd):
    model = partial(bn.glm, "y ~ x", SEPARATED, prior_sd=prior_sd, link=link)
    fit, grid = model(), model(method="grid")
    if prior_sd:
        assert_close(fit, grid.mean(), grid.std())
    else:  # a t with 4 degrees of freedom has no fourth moment, so the sd of draws never settles
        assert ((fit.mean() - grid.mean()).abs() < 0.05 * grid.std()).all()
        for name, mean in grid.mean().items():
            spreads = (f.average(lambda d, n=name, m=mean: abs(d[n] - m)) for f in (fit, grid))
            assert next(spreads).value == pytest.approx(next(spreads).value, rel=0.05)
    assert fit.log_evidence == pytest.approx(grid.log_evidence, abs=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_default_follows_the_grid_on_a_small_sample(family):
    fit, grid = (
        bn.glm("y ~ x0", simulated(family, 12), family, method=m) for m in ("mcmc", "grid")
    )
    assert_close(fit, grid.mean()[:2], grid.std()[:2])
    assert fit.log_evidence == pytest.approx(grid.log_evidence, abs=0.02)


@pytest.mark.parametrize("link", ["Logit", "Probit", "CLogLog"])
def test_binomial_laplace_is_statsmodels(link):
    sm = pytest.importorskip("statsmodels.api")
    rows = simulated("poisson").eval("lost = y % 3 + 1\nn = y + lost\no = x1 / 4")
    kind = sm.families.Binomial(getattr(sm.families.links, link)())
    theirs = sm.GLM(rows[["y", "lost"]], sm.add_constant(rows.x0), kind, offset=rows.o).fit(
        method="newton"
    )
    for formula, trials in [("y ~ x0", "n"), ("y + lost ~ x0", None)]:
        fit = bn.glm(
            formula,
            rows,
            prior_sd=math.inf,
            method="laplace",
            link=link.lower(),
            trials=trials,
            offset="o",
        )
        assert np.allclose(fit.mean(), theirs.params, atol=1e-5)
        assert np.allclose(fit.covariance(), theirs.cov_params(), rtol=1e-4)
        assert np.allclose(
            fit.predict(rows, "link")["mean"], theirs.predict(which="linear"), atol=1e-5
        )


def test_poisson_with_exposure_is_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    rows = simulated("poisson").eval("t = 1 + x1 ** 2")
    theirs = sm.GLM(rows.y, sm.add_constant(rows.x0), sm.families.Poisson(), exposure=rows.t).fit()
    fit = bn.glm("y ~ x0", rows, "poisson", math.inf, "laplace", exposure="t")
    assert np.allclose(fit.summary()[["lower", "upper"]], theirs.conf_int(), atol=1e-5)
    band = theirs.get_prediction(sm.add_constant(rows.x0), exposure=rows.t.to_numpy()).conf_int()
    assert np.allclose(fit.predict(rows)[["lower", "upper"]], band, rtol=1e-4)


def test_gaussian_is_the_linear_model_with_its_loo_even_for_an_outlier():
    rows = simulated("gaussian", 25)
    rows.loc[0, ["x0", "y"]] = 6, 15
    exact = bn.regress("y ~ x0 + x1", rows)
    fit = bn.glm(
        "y ~ x0 + x1", rows, "gaussian", math.inf, draws=4000, dispersion_prior="reference"
    )
    assert_close(fit, exact.summary()["mean"], exact.summary()["sd"])
    ours, theirs = (model.predict(rows, kind="observation") for model in (fit, exact))
    assert ((ours - theirs).abs().div(theirs.sd, axis=0) < [0.03, 0.03, 0.2, 0.2]).all(axis=None)
    with pytest.warns(bn.ConvergenceWarning, match="row 0"):
        fit.loo(refits=0)
    assert np.allclose(fit.loo().pointwise, exact.loo().pointwise, atol=0.05)


@pytest.mark.parametrize("family", FAMILIES)
def test_default_prior_ignores_units(family):
    rows = simulated(family)
    scale, shift = {"gamma": (1e-12, 0), "gaussian": (1e3, 1e10)}.get(family, (1, 0))
    other = rows.assign(x0=rows.x0 * 1e-9, x1=3 * rows.x1 + 1e8, y=rows.y * scale + shift)
    first, second = (bn.glm("y ~ x0 * x1", d, family, method="laplace") for d in (rows, other))
    assert np.allclose(second.predict(other).sd / scale, first.predict(rows).sd, rtol=1e-4)
    assert second.log_evidence + 60 * np.log(scale) == pytest.approx(first.log_evidence, abs=1e-4)


def test_default_prior_ignores_the_coding_of_a_factor():
    rows = simulated("gaussian").eval("y = y + 1e6\nx0 = x0 + 2000").assign(g=[*"abc"] * 20)
    plain = bn.regress("y ~ g + x0", rows).predict(rows, kind="mean")
    for formula in ("y ~ g + x0", "y ~ 0 + g + x0"):
        ours = bn.glm(formula, rows, "gaussian").predict(rows)
        assert ((ours["mean"] - plain["mean"]).abs() < 0.1 * plain.sd).all()


def test_default_prior_lets_sigma_be_large_without_an_intercept():
    rows = simulated("gaussian").eval("y = y + 1000")
    exact = bn.regress("y ~ 0 + x0", rows).summary()
    ours = bn.glm("y ~ 0 + x0", rows, "gaussian").mean()
    assert ((ours - exact["mean"]).abs() < 0.1 * exact.sd).all()


def test_loo_flags_a_row_that_alone_fixes_a_flat_coefficient():
    rows = simulated("poisson", 20).assign(y=lambda d: d.y + 1, g=[1] + [0] * 19)
    with pytest.warns(bn.ConvergenceWarning, match="row 0,"):
        bn.glm("y ~ x0 + g", rows, "poisson", math.inf, draws=4000).loo()


def test_huge_counts_keep_their_digits():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": (x := rng.normal(size=100)), "y": rng.poisson(np.exp(19 + x))})
    for family in ("poisson", "negative_binomial"):
        fit = bn.glm("y ~ x", rows, family, method="laplace")
        assert abs(fit.mean()["x"] - 1) < 4 * fit.std()["x"] < 1e-4


@pytest.mark.parametrize("y", [0, 1, 9_999, 10_001, 10**12, 10**15])
@pytest.mark.parametrize("phi", [None, 1e-12, 0.3])
def test_count_probabilities_match_fifty_digit_arithmetic(y, phi):
    mp = pytest.importorskip("mpmath")
    family, seen = (
        NegativeBinomial() if phi else Poisson(),
        Outcomes(np.full(1, float(y)), np.ones(1)),
    )
    eta = np.log([y + (y + (phi or 0) * y**2) ** 0.5 + 0.5])  # a standard deviation away
    ours = family.log_kernel(seen, eta, phi) + family.log_constant(seen)
    with mp.workdps(50):
        mu = mp.exp(eta[0])
        exact = y * mp.log(mu) - mp.loggamma(y + 1)
        if phi:
            r = 1 / mp.mpf(phi)
            exact += mp.loggamma(y + r) - mp.loggamma(r) + r * mp.log(r) - (y + r) * mp.log(mu + r)
        else:
            exact -= mu
    assert ours[0] == pytest.approx(float(exact), abs=1e-6)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts_near_a_trillion(family):
    rng = np.random.default_rng(0)
    mu = 1e12 * np.exp((x := rng.normal(size=100)) / 2)
    rates = mu if family == "poisson" else mu * rng.gamma(5, 0.2, 100)
    rows = pd.DataFrame({"x": x, "y": rng.poisson(rates)})
    fit, grid = (bn.glm("y ~ x", rows, family, method=m) for m in ("mcmc", "grid"))
    assert fit.converged and abs(fit.mean()["x"] - 0.5) < 3 * fit.std()["x"]
    assert_close(fit, grid.mean(), grid.std())
    assert fit.log_evidence == pytest.approx(grid.log_evidence, abs=0.02)
    if family == "poisson":  # the posterior is then Normal, with information XᵀWX
        X = np.c_[np.ones(100), x]
        sd = np.sqrt(np.linalg.inv(X.T * mu @ X).diagonal())
        assert np.allclose(grid.std(), sd, rtol=1e-3, atol=0)


def test_more_columns_than_rows():
    with pytest.warns(bn.Notice, match="too few rows"):
        fit = bn.glm("y ~ .", rows := simulated("gaussian", 15, 40), "gaussian", prior_sd=0.3)
    X, sigmas = np.c_[np.ones(15), rows.drop(columns="y")], np.linspace(0, 8, 200)
    laws = [stats.multivariate_normal(cov=0.09 * X @ X.T + s**2 * np.eye(15)) for s in sigmas]
    joint = [law.pdf(rows.y) for law in laws] * stats.t(3, 0, rows.y.std(ddof=0)).pdf(sigmas) * 2
    assert fit.log_evidence == pytest.approx(np.log(np.trapezoid(joint, sigmas)), abs=0.02)


def test_a_hard_posterior_falls_back_on_the_gradient():
    rows = simulated("binomial", 40, 30)
    fit = bn.glm("y ~ .", rows, prior_sd=3)
    assert fit.converged and fit.posterior.sampler == "hamiltonian"
    X, beta = np.c_[np.ones(40), rows.drop(columns="y")], fit.draws.to_numpy()
    slope = (rows.y.to_numpy() - expit(beta @ X.T)) @ X - beta / 9
    assert (beta * slope).mean() == pytest.approx(-1, abs=0.03)  # integration by parts


def test_collinear_columns():
    rows = simulated("binomial").eval("x1 = x0")
    with pytest.raises(bn.InputError, match="collinear.*x1.*x0"):
        bn.glm("y ~ x0 + x1", rows, prior_sd=math.inf)
    with pytest.warns(bn.Notice, match="'x0', 'x1' are collinear"):
        both = bn.glm("y ~ x0 + x1", rows, prior_sd=1)
    one = bn.glm("y ~ x0", rows, prior_sd={"Intercept": 1, "x0": 2**0.5}, method="grid")
    assert both.log_evidence == pytest.approx(one.log_evidence, abs=0.02)


def test_labels_booleans_and_numbers_agree():
    rows = simulated("binomial")
    labels = rows.y.map({0: "no", 1: "yes"})
    backwards = pd.Categorical(labels.map({"no": "z", "yes": "a"}), ["z", "a"])
    fits = [
        bn.glm("y ~ x0", rows.assign(y=y), method="laplace")
        for y in (rows.y, rows.y > 0, labels, backwards)
    ]
    assert all(np.allclose(fit.summary(), fits[0].summary()) for fit in fits)
    assert "success is 'yes'" in repr(fits[2])


@pytest.mark.parametrize(
    "change, options, message",
    [
        ({"y": 2}, {}, "0 or 1"),
        ({"y": [*"abc"] * 20}, {}, "two labels"),
        ({"y": [*"ab"] * 30}, {"family": "poisson"}, "labels"),
        ({"y": -1}, {"family": "negative_binomial"}, "count"),
        ({"y": 0}, {"family": "gamma"}, "positive"),
        ({"y": 3}, {"trials": 2}, "trials"),
        ({"y": 3.5}, {"family": "gaussian"}, "exactly"),
        ({"y": 3.5}, {"family": "gamma"}, "exactly"),
        ({"x0": np.inf}, {}, "infinite"),
        ({}, {"family": "poisson", "exposure": "x1"}, "positive"),
        ({}, {"family": "poisson", "offset": np.zeros(60)}, "name of a column"),
        ({}, {"family": "poisson", "link": "logit"}, "link"),
        ({}, {"family": "beta"}, "family"),
        ({}, {"method": "nuts"}, "method"),
        ({}, {"prior_sd": 0}, "prior_sd"),
        ({}, {"prior_sd": np.nan}, "prior_sd"),
        ({}, {"prior_sd": {"z": 1}}, "'z'"),
        ({}, {"dispersion_prior": "flat"}, "no dispersion"),
        ({}, {"family": "gaussian", "dispersion_prior": stats.norm()}, "positive numbers"),
        ({}, {"draws": 10**9}, "limit"),
        ({}, {"chains": 0}, "chains"),
        ({}, {"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.glm("y ~ x0", simulated("binomial").assign(**change), **options)


def test_a_short_run_says_so_and_error_extends_it():
    rows = simulated("binomial")
    with pytest.warns(bn.ConvergenceWarning):
        assert not bn.glm("y ~ x0", rows, draws=25, chains=2).converged
    fit = bn.glm("y ~ x0", rows, draws=25, chains=2, error=0.01)
    assert fit.converged and (fit.diagnostics().mcse <= 0.0101 * fit.std()).all()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prior_sd", [3, math.inf])
def test_updates_equal_one_fit(family, prior_sd):
    rows = simulated(family, 150).eval("x0 = x0 + 1e4").assign(g=[*"cb"] * 50 + [*"ab"] * 25)
    options = {"prior_sd": prior_sd, "method": "laplace", "offset": "x1 / 3"}
    if family in FAMILIES[2:]:
        options["dispersion_prior"] = stats.gamma(2)
    whole, first = (bn.glm("y ~ x0 + g", part, family, **options) for part in (rows, rows[:50]))
    stepwise = first.update(rows[50:100]).update(rows[:0]).update(rows[100:])
    assert first.design.n == 50 and stepwise.fingerprint == whole.fingerprint
    assert np.allclose(stepwise.summary(), whole.summary(), rtol=1e-5)
    assert np.allclose(stepwise.loo().pointwise, whole.loo().pointwise, atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.filterwarnings("ignore:The leave-one-out score is unreliable")
def test_a_factor_with_many_levels_is_its_indicators(family):
    rows = simulated(family, 2400).eval("x0 = x0 + 1e6").set_axis(range(2400, 0, -1))
    rows["g"] = [f"g{code:02}" for code in np.random.default_rng(1).integers(80, size=2400)]
    rows.loc[7, ["g", "x1"]] = "g99", 3  # a level of one row, for loo to refit
    wide = pd.get_dummies(rows, columns=["g"], drop_first=True, dtype=float)
    options = {"family": family, "prior_sd": 2, "method": "laplace", "draws": 50}
    narrow, dense = (
        bn.glm(f"y ~ x0 * x1 + {rest}", data, **options)
        for rest, data in [("g", rows), (" + ".join(wide.columns[3:]), wide)]
    )
    stepwise = bn.glm("y ~ x0 * x1 + g", rows[:300], **options).update(rows[300:])
    assert max(len(block.Zt) for block in narrow.model.blocks(rows)) < 20
    for fit in (narrow, stepwise):
        assert np.allclose(fit.std(), dense.std(), rtol=1e-5, atol=0)
        assert np.allclose((fit.mean().to_numpy() - dense.mean()) / dense.std(), 0, atol=1e-4)
    assert narrow.log_evidence == pytest.approx(dense.log_evidence, abs=1e-5)
    ours, theirs = (fit.loo(refits=2).pointwise for fit in (narrow, dense))
    assert ours.index.equals(rows.index) and np.allclose(ours, theirs, atol=1e-3)
    same = {"same": lambda y: (y == rows.y).mean()}
    assert stepwise.check(same, draws=4).observed["same"] == 1


def test_an_update_keeps_the_first_default_prior():
    rows = simulated("binomial", 40, 1).assign(x0=lambda d: d.x0 * np.repeat([1, 5], 20))
    later = bn.glm("y ~ 0 + x0", rows[:20], method="grid").update(rows[20:])
    slopes = np.linspace(-10, 10, 20_001)
    prior = stats.t(4, 0, 2.5 / np.sqrt((rows.x0[:20] ** 2).mean())).pdf(slopes)
    likelihood = expit(np.outer(slopes, rows.x0 * (2 * rows.y - 1))).prod(axis=1)
    evidence = np.trapezoid(prior * likelihood, slopes)
    assert later.log_evidence == pytest.approx(np.log(evidence), abs=1e-6)


def test_a_fit_does_not_share_the_users_columns():
    rows = simulated("poisson").astype(float)
    fit = bn.glm("y ~ x0", rows, "poisson", method="laplace", offset="x1")
    before = fit.check(draws=20)
    rows.loc[:, :] = 1.0
    assert fit.check(draws=20).equals(before)


def test_the_check_of_a_toss_is_that_of_one_trial():
    fit = bn.glm("y ~ x0", rows := simulated("binomial", 200), method="laplace")
    p = fit.predict_draws(rows)
    sd = np.sqrt(p.mean(axis=1).var() + (p * (1 - p)).mean() / 200)
    mean = fit.check(draws=4000).loc["mean"]
    assert abs(mean["mean"] - p.mean()) < 0.06 * sd and mean.sd == pytest.approx(sd, rel=0.05)
    with pytest.raises(bn.InputError, match="'all' must be one number"):
        fit.check({"all": lambda y: y})


def test_arviz_agrees():
    az = pytest.importorskip("arviz")
    fit = bn.glm("y ~ x0 + x1", simulated("negative_binomial"), "negative_binomial")
    exported, loo = fit.to_arviz(), fit.loo(refits=0)
    assert exported.posterior_predictive["y"].shape == (4, 1000, 60)
    theirs = az.loo(exported, pointwise=True, reff=1)
    scores = theirs.elpd_i if hasattr(theirs, "elpd_i") else theirs.loo_i  # renamed in ArviZ 1
    assert np.allclose(scores, loo.pointwise, atol=1e-4)
    sizes = az.ess(exported)
    assert np.allclose([sizes[name] for name in fit.names], fit.diagnostics().ess_bulk)


def test_pareto_smoothing_is_arviz():
    """Without repeated draws: ArviZ shortens the tail when a repeat falls on its edge."""
    az = pytest.importorskip("arviz")
    if not hasattr(az, "psislw"):
        pytest.skip("ArviZ 1 has no psislw; its loo is compared above")
    logs = np.random.default_rng(0).normal(size=(6, 4000)) * np.arange(1, 7)[:, None] / 2
    (ours, k), (theirs, their_k) = smooth_weights(logs), az.psislw(logs.copy(), reff=1)
    assert np.allclose(k, their_k) and np.allclose(log_softmax(ours, axis=1), theirs)


@pytest.mark.parametrize("method", ["mcmc", "laplace", "importance", "grid"])
def test_a_fit_can_be_pickled_and_compared(method):
    rows = simulated("poisson")
    fit = pickle.loads(pickle.dumps(bn.glm("y ~ x0", rows, "poisson", method=method)))
    other = bn.glm("y ~ 1", rows, "poisson", method=method)
    assert fit.draws.index.names == ["chain", "draw"] and fit.draws.shape == (4000, 2)
    assert fit.predict(rows[:0]).shape == (0, 4)
    assert np.isfinite(bn.compare_models([fit, other]).predict(rows[:3])).all(axis=None)


@pytest.mark.parametrize("family", ["binomial", "gamma", "gaussian"])
def test_partitions_give_the_same_fit_in_few_passes(family, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    from bayesnb.engine.linear_models.response import Reader

    rows = simulated(family, 600).assign(g=["a"] * 300 + ["b"] * 250 + ["c"] * 50)
    rows.loc[:199, "x0"] = np.nan
    with pytest.warns(bn.Notice, match="200 of 600"):
        here = bn.glm("y ~ scale(x0) + g", rows, family, method="laplace")
        calls, cases = [], Reader.cases
        monkeypatch.setattr(Reader, "cases", lambda *a: calls.append(1) or cases(*a))
        there = bn.glm(
            "y ~ scale(x0) + g", dd.from_pandas(rows, npartitions=3), family, method="laplace"
        )
    assert 3 * 2 <= len(calls) <= 3 * 10
    assert np.allclose(there.summary(), here.summary())
    assert there.log_evidence == pytest.approx(here.log_evidence)
    assert np.allclose(there.loo().pointwise, here.loo().pointwise)


def test_unused_columns_of_a_file_are_not_read(tmp_path):
    rows = simulated("binomial").assign(note=["Yes", "yes"] * 30)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    fit = bn.glm("y ~ x0", tmp_path / "rows.csv", method="laplace")
    assert np.allclose(fit.predict(tmp_path / "rows.csv"), fit.predict(rows))


def test_threads_do_not_change_the_draws(tmp_path):
    simulated("binomial", 3000, 8).to_csv(tmp_path / "rows.csv", index=False)
    code = (
        "import bayesnb as bn, numpy as np; fit = bn.glm('y ~ .', 'rows.csv');"
        "found = fit.draws, fit.check(draws=100), fit.predict_draws('rows.csv', 'observation', 99);"
        "print([float(np.sum(np.asarray(each))).hex() for each in found])"
    )
    printed = set()
    for n in "13":
        env = os.environ | dict.fromkeys(
            ["NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED"], n
        )
        printed.add(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env))
    assert len(printed) == 1


def test_a_streamed_fit_is_pickled_without_its_rows(tmp_path):
    rows = simulated("poisson")
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    fit = bn.glm("y ~ x0", path, "poisson", method="laplace", stream=True)
    back = pickle.loads(pickle.dumps(fit))
    assert back.summary().equals(fit.summary()) and back.predict(rows).equals(fit.predict(rows))
    with pytest.raises(bn.InputError, match="without its rows"):
        back.update(rows)


@pytest.mark.parametrize("family", ["binomial", "negative_binomial"])
def test_a_wide_fit_ends_at_the_mode_with_its_exact_information(family):
    fit = bn.glm("y ~ .", simulated(family, 1500, 210), family, method="laplace")
    peak = find_mode(Passes(fit.model, as_frames(simulated(family, 1500, 210))))  # no L-BFGS
    root = (fit.model.coordinates.root @ peak.normal.root[:211]).T
    assert np.allclose(fit.std()[:211], np.linalg.norm(root, axis=0), rtol=1e-5)
    assert np.allclose(fit.posterior.mode(), fit.model.report(peak.normal.centre), atol=1e-5)


def test_separation_is_found_among_many_columns():
    with pytest.raises(bn.InputError, match="separation"):
        bn.glm("y ~ .", simulated("binomial", 400, 250), prior_sd=math.inf, method="laplace")


@pytest.mark.parametrize("method", ["laplace", "grid"])
def test_draws_do_not_depend_on_when_they_are_first_read(method):
    rngs = np.random.default_rng(1), np.random.default_rng(1)
    early, late = (bn.glm("y ~ x0", simulated("binomial"), method=method, seed=r) for r in rngs)
    draws = early.draws
    rngs[1].random(5)
    assert draws.equals(pickle.loads(pickle.dumps(late)).draws) and draws.equals(late.draws)


def test_a_comparison_predicts_on_one_scale():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=60), "hits": rng.binomial(20, 0.4, 60), "m": 20})
    rows["misses"] = 20 - rows.hits
    laplace = {"method": "laplace", "draws": 200}
    pairs = [bn.glm(f"hits + misses ~ {right}", rows, **laplace) for right in ("x", "1")]
    assert abs(bn.compare_models(pairs).predict(rows[:1], trials=10)["mean"][0] - 4) < 0.5
    binomial = bn.glm("hits ~ x", rows, trials="m", **laplace)
    poisson = bn.glm("hits ~ x", rows, "poisson", exposure="m", **laplace)
    both = bn.compare_models([binomial, poisson], by="evidence")
    assert abs(both.predict(rows[:1])["mean"][0] - 8) < 1
    with pytest.raises(bn.InputError, match="different scales"):
        both.predict(rows[:1], "mean")
