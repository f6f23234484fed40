"""Inputs on which a regression's defaults once gave a wrong answer."""

import pickle
import subprocess
import sys
import warnings
from functools import partial

import formulaic
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayesnb as bn

pytestmark = pytest.mark.filterwarnings("error::bayesnb.Notice")


def one_to_a_row(counts):
    rows = counts.loc[counts.index.repeat(counts.n)]
    return rows.assign(y=(rows.groupby(level=0).cumcount() < rows.y) * 1).reset_index(drop=True)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=["y", "x", "z"])
    return table.assign(g=[*"abc"] * 20, k=np.arange(60), yr=[2020, 2021] * 30)


@pytest.mark.parametrize("arm", [["A", "B"], ["B", "A"], [0, 1], [2, 1], [False, True], [0, 0.01]])
def test_no_event_in_a_small_arm_is_no_proof_of_an_effect(arm):
    counts = pd.DataFrame({"arm": arm, "y": [100, 0], "n": [2000, 20]})
    short = bn.glm("y ~ arm", counts, trials="n", method="grid").summary()
    assert short.lower.iloc[1] < 0 < short.upper.iloc[1]
    assert np.allclose(
        bn.glm("y ~ arm", one_to_a_row(counts), method="grid").summary(), short, 0.02
    )


@pytest.mark.parametrize("right", ["g", "0 + g", "g * x", "g * flag + x", "g:x", "dose + x"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_cases_may_come_one_to_a_row_or_as_counts(right, family):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame({"g": [*"abc"] * 4, "x": rng.normal(5, 2, 12), "flag": [0, 1] * 6})
    counts["n"], counts["dose"] = [300, 2, 9, 1] * 3, [0, 1, 2, 5] * 3
    counts["y"] = rng.binomial(counts.n, 0.2)
    size = {"trials" if family == "binomial" else "exposure": "n"}
    short = bn.glm(f"y ~ {right}", counts, family, method="laplace", **size)
    long = bn.glm(f"y ~ {right}", one_to_a_row(counts), family, method="laplace")
    assert np.allclose(short.summary(), long.summary(), atol=1e-4)


@pytest.mark.parametrize("right", ["g * x", "g * h + x", "g / x", "g:h + g:x", "g * h * x"])
def test_the_default_prior_ignores_the_baseline_and_the_origin(frame, right):
    rows = frame.assign(y=frame.y > 0, h=frame.z > 1).assign(h=lambda d: d.h.astype(str))
    rows.loc[3:, "g"] = rows.g.replace("a", "b")
    other = rows.assign(g=rows.g.replace("a", "z"), x=1000 - 7 * rows.x)
    with warnings.catch_warnings(action="ignore"):
        one, two = (bn.glm(f"y ~ {right}", each, method="laplace") for each in (rows, other))
    assert np.allclose(one.predict(rows), two.predict(other), atol=1e-5)


def test_two_of_two_is_not_a_certainty():
    counts = pd.DataFrame({"plan": ["free", "pro"], "y": [600, 2], "n": [2000, 2]})
    for formula, rows in [("y ~ plan", counts), ("y ~ 1", counts[1:])]:
        rate = bn.glm(formula, one_to_a_row(rows)).predict(counts[1:]).iloc[0]
        assert rate["mean"] < 0.9 and rate.lower < 0.4


@pytest.mark.parametrize("size", [2, 5, 20])
def test_intervals_cover_the_rate_of_a_rare_level(size):
    """Exact coverage: every outcome of the small group, weighted by its probability."""
    counts, outcomes = pd.DataFrame({"g": ["a", "b"], "n": [2000, size]}), np.arange(size + 1)
    fits = (bn.glm("y ~ g", counts.assign(y=[400, y]), trials="n", method="grid") for y in outcomes)
    bands = pd.concat(fit.predict(counts[1:]) for fit in fits)
    rates = np.linspace(0.03, 0.9, 50)[:, None]
    inside = (bands.lower.to_numpy() < rates) & (rates < bands.upper.to_numpy())
    coverage = (stats.binom.pmf(outcomes, size, rates) * inside).sum(axis=1)
    assert coverage.mean() > 0.94 and coverage.min() > (0.85 if size > 2 else 0.8)


def test_intervals_cover_a_slope_that_often_separates_the_data():
    rng, x, covered, separated = np.random.default_rng(0), np.linspace(-1.6, 1.6, 12), [], []
    for _ in range(60):
        y = rng.random(12) < expit(3 * x)
        slope = bn.glm("y ~ x", pd.DataFrame({"x": x, "y": y}), method="grid").summary().loc["x"]
        covered.append(slope.lower < 3 < slope.upper)
        separated.append((np.sort(y) == y).all())
    assert np.mean(separated) > 0.3 and np.mean(covered) > 0.9


def test_large_effects_that_cancel_are_not_shrunk_away():
    penguins, formula = bn.datasets.load("penguins").dropna(), "sex ~ species + body_mass_g"
    flat = bn.glm(formula, penguins, prior_sd=np.inf, method="laplace")
    assert (abs(bn.glm(formula, penguins).mean() - flat.mean()) < 0.5 * flat.std()).all()


@pytest.mark.parametrize("square", ["x^2", "x**2", "(x)^2", "x:x", "x*x", "I(k^2)"])
def test_a_bare_power_is_refused(frame, square):
    with pytest.raises(bn.InputError, match=r"I\(x\*\*2\)"):
        bn.regress(f"y ~ x + {square}", frame)


@pytest.mark.parametrize(
    "a, b", [("my col", "my_col"), ("CD4+", "CD4-"), ("a b c", "a b"), ("1", "_q0_"), ("in", "é")]
)
def test_names_that_look_alike_are_two_columns(frame, a, b):
    named = frame.rename(columns={"x": a, "z": b})
    found = bn.regress(f"y ~ I(`{a}` / `{b}`) + `{a}`", named).coefficients
    assert np.allclose(found, bn.regress("y ~ I(x / z) + x", frame).coefficients)


def test_a_pickled_fit_of_odd_names_predicts_in_a_new_process(frame):
    named = frame.rename(columns={"x": "CD4+", "z": "CD4-"})
    fit = bn.regress("y ~ scale(`CD4+`/`CD4-`)", named)
    code = "import pickle, sys; f, d = pickle.load(sys.stdin.buffer); print(f.predict(d).iat[0, 0])"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps((fit, named))
    )
    assert float(printed) == pytest.approx(fit.predict(named).iat[0, 0])


def test_a_conflict_of_prior_and_data_is_named(shared):
    path, formula = shared / "regression/kidiq.csv", "kid_score ~ mom_hs + mom_iq"
    with pytest.warns(bn.Notice, match="conflicts with the data for 'Intercept'"):
        bn.glm(formula, path, "gaussian", prior_sd=2.5)
    with pytest.warns(bn.Notice, match="conflicts with the data for 'Intercept'"):
        bn.regress(formula, path, bn.ConjugatePrior(sd=2.5, sigma=18))
    bn.glm(formula, path, "gaussian", prior_sd=50)


def test_default_priors_are_compared_by_prediction(frame):
    for prior_sd, by in [(None, "loo"), ({"Intercept": 1}, "loo"), (1, "evidence")]:
        fits = [bn.glm(f"I(y > 0) ~ {v}", frame, prior_sd=prior_sd, method="laplace") for v in "xz"]
        assert bn.compare_models(fits).by == by


@pytest.mark.parametrize("change", [str.upper, "{} ".format])
def test_an_update_does_not_split_a_respelt_level(frame, change):
    for fit in (bn.regress("y ~ g", frame), bn.glm("y ~ g", frame, "gaussian")):
        with pytest.raises(bn.InputError, match="where the fit has 'a'"):
            fit.update(frame.assign(g=frame.g.map(change)))


@pytest.mark.parametrize(
    "right",
    ["yr.astype(str)", "I(k & 1)", "I((k // 20 * 20).astype(str))", "I(yr.astype(str) == '2020')"],
)
def test_whole_numbers_stay_whole_where_that_is_their_meaning(frame, right):
    theirs, design = formulaic.model_matrix(right, frame), bn.regress(f"y ~ {right}", frame).design
    assert design.columns == tuple(theirs.columns) and np.allclose(design.rows(frame).X, theirs)


def test_a_power_of_whole_numbers_does_not_overflow(frame):
    design = bn.regress("y ~ 0 + I((yr**9).astype(float))", frame).design
    assert np.allclose(design.rows(frame).X[:, 0], frame.yr.astype(float) ** 9)


@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_of_weight_zero_is_as_if_absent(frame, level):
    formula, kept = "y ~ g + scale(x)", frame.g != level
    with pytest.warns(bn.Notice, match="20 of 60 rows .* weight of zero"):
        fit = bn.regress(formula, frame.assign(w=kept * 1), weights="w")
    pd.testing.assert_frame_equal(fit.summary(), bn.regress(formula, frame[kept]).summary())


def test_a_new_observation_needs_its_weight(frame):
    with pytest.raises(bn.InputError, match="'k'"):
        bn.regress("y ~ x", frame, weights="1e-6 * (k + 1)").predict(frame[["x"]])


@pytest.mark.parametrize("right", ["day", "scale(day)"])
def test_dates_are_days(frame, right):
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.k, "D"))
    expected = bn.regress(f"y ~ {right}", frame.assign(day=frame.k + 19723)).summary()
    for day in (days, days.dt.as_unit("ms"), days.dt.date, days.dt.tz_localize("UTC")):
        pd.testing.assert_frame_equal(
            bn.regress(f"y ~ {right}", frame.assign(day=day)).summary(), expected
        )


def test_more_columns_than_rows_default_to_a_prior_that_favours_small_models():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(7, 10))).add_prefix("x")
    default, named = (bn.select_models("x0 ~ .", rows, None, p) for p in (None, "beta-binomial"))
    assert default.inclusion.equals(named.inclusion)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%y", "%d-%b-%y"])
def test_dates_in_a_file_are_the_dates_of_a_table(frame, form, tmp_path):
    rows = frame.assign(day=pd.date_range("2024-01-01", periods=60, freq="3D"))
    rows.to_csv(path := tmp_path / "rows.csv", index=False, date_format=form)
    for model in (bn.regress, partial(bn.glm, family="gaussian")):
        there, here = model("y ~ day + x", path), model("y ~ day + x", rows)
        assert np.allclose(there.summary(), here.summary())
        assert np.allclose(here.predict(path), here.predict(rows))


@pytest.mark.parametrize("spread", [0.3, 1])
def test_intervals_cover_with_many_covariates(spread):
    rng, covered = np.random.default_rng(0), []
    for _ in range(8):
        X, beta = rng.normal(size=(200, 25)), rng.normal(0, spread, 25)
        rows = pd.DataFrame(X).add_prefix("x").assign(y=rng.logistic(size=200) < X @ beta)
        with warnings.catch_warnings(action="ignore"):  # the chains are short
            found = bn.glm("y ~ .", rows, chains=1, draws=400).summary()[1:]
        covered.append((found.lower < beta) & (beta < found.upper))
    assert np.mean(covered) > 0.91


def test_intervals_cover_one_strong_slope_among_many_that_are_null():
    rng, covered = np.random.default_rng(0), []
    for _ in range(10):
        X = rng.normal(size=(200, 29))
        rows = pd.DataFrame(X).add_prefix("x").assign(y=rng.logistic(size=200) < 3 * X[:, 0])
        with warnings.catch_warnings(action="ignore"):  # the chains are short
            slope = bn.glm("y ~ .", rows, chains=1, draws=300).summary().loc["x0"]
        covered.append(slope.lower < 3 < slope.upper)
    assert np.mean(covered) >= 0.8


def test_many_null_flags_do_not_inflate_a_real_effect():
    """Independent wide priors make the estimate half as large again as without the null flags."""
    rng, ratios = np.random.default_rng(0), []
    for _ in range(4):
        X = rng.random((200, 29)) < 0.5
        rows = pd.DataFrame(X).add_prefix("x").assign(y=rng.logistic(size=200) < 4 * X[:, 0] - 2)
        with warnings.catch_warnings(action="ignore"):  # the chains are short
            found = bn.glm("y ~ .", rows, chains=1, draws=200).mean().iloc[1]
        ratios.append(found / bn.glm("y ~ x0", rows, method="laplace").mean().iloc[1])
    assert 0.9 < np.mean(ratios) < 1.2


@pytest.mark.parametrize("arm", [["a", "b"], [0, 1], ["a", "b", "c"]])
def test_arms_that_are_separated_leave_room_for_a_huge_effect(arm):
    """Rates of 1% and 99% differ by 9.2 in log odds, and nearly always give these data."""
    counts = pd.DataFrame({"arm": arm, "y": [0, 5, 2][: len(arm)]})
    effect = bn.glm("y ~ arm", counts, trials=5, method="grid").summary().iloc[1]
    assert 0 < effect.lower < 9.2 < effect.upper


@pytest.mark.parametrize("n, slope", [(12, 8), (300, 12)])
def test_intervals_cover_a_slope_far_steeper_than_the_default_expects(n, slope):
    rng, covered = np.random.default_rng(0), []
    for _ in range(20):
        rows = pd.DataFrame({"x": rng.normal(size=n)})
        rows["y"] = rng.logistic(size=n) < slope * rows.x
        found = bn.glm("y ~ x", rows, method="grid").summary().loc["x"]
        covered.append(found.lower < slope < found.upper)
    assert np.mean(covered) >= 0.9


def test_intervals_cover_the_rate_of_a_very_rare_outcome():
    """Exact coverage, where 50,000 cases are expected to hold from 0.5 to 5 events."""
    events, rates = np.arange(14), np.linspace(0.5, 5, 30)[:, None] / 50_000
    tables = (pd.DataFrame({"y": [y]}) for y in events)
    bands = pd.concat(bn.glm("y ~ 1", t, trials=50_000, method="grid").predict(t) for t in tables)
    inside = (bands.lower.to_numpy() < rates) & (rates < bands.upper.to_numpy())
    coverage = (stats.binom.pmf(events, 50_000, rates) * inside).sum(axis=1)
    assert coverage.mean() > 0.93 and coverage.min() > 0.8


def test_the_multilevel_sampler_has_the_heavy_tails_too():
    """With a group sd of nearly zero, separated data must give the posterior without groups."""
    rows = pd.DataFrame({"x": [-2, -1, -0.5, 0.5, 1, 2], "y": [0, 0, 0, 1, 1, 1], "g": [*"ab"] * 3})
    exact = bn.glm("y ~ x", rows, method="grid").summary(0.8).loc["x"]
    fit = bn.glm("y ~ x + (1|g)", rows, group_prior=stats.gamma(9, scale=1e-3))
    ends = ["lower", "upper"]
    assert np.allclose(fit.summary(0.8).loc["x", ends], exact[ends], rtol=0.12)
