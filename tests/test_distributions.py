"""The conjugate families, grids and mixtures, against mpmath, SciPy and brute force."""

import copy
import math
import pickle
from fractions import Fraction

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayesnb as bn
from bayesnb.engine.numerics.mixtures import mixture_quantiles

mp.mp.dps = 50
EXTREMES = [1e-3, 0.5, 3.0, 1e9]
few = settings(max_examples=25, deadline=None)
sizes = st.floats(0.05, 200)


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


@pytest.mark.parametrize("a", EXTREMES)
@pytest.mark.parametrize("b", EXTREMES)
def test_evidence_keeps_its_digits_at_extremes(a, b):
    x, y = mp.mpf(a), mp.mpf(b)
    for s, f in [(1, 0), (6, 4), (10**9, 0), (1, 10**9), (6 * 10**8, 4 * 10**8)]:
        exact = float(log_beta(x + s, y + f) - log_beta(x, y))
        found = bn.Beta(a, b).log_evidence(successes=s, failures=f)
        assert found == pytest.approx(exact, rel=1e-11, abs=1e-11)
        assert bn.Dirichlet([a, b]).log_evidence(counts=[s, f]) == found
    for k, t in [(0, 1), (3, 2), (10**9, 10**9), (5, 10**9)]:
        exact = mp.loggamma(x + k) - mp.loggamma(x) - mp.loggamma(k + 1)
        exact += x * mp.log(y / (y + t)) + k * mp.log(t / (y + t))
        found = bn.Gamma(a, b).log_evidence(events=k, exposure=t)
        assert found == pytest.approx(float(exact), rel=1e-11, abs=1e-11)


def test_large_counts_keep_their_digits():
    counts, times = [10**9, 2 * 10**9 + 40_000, 0, 0], [1.0, 2.0, 0.0, 1e-9]
    pairs = list(zip(counts, map(mp.mpf, times), strict=True))
    k, t = sum(counts), sum(time for _, time in pairs)
    log_c = sum(y * mp.log(time) - mp.loggamma(y + 1) for y, time in pairs if y)
    a, b = mp.mpf(4), mp.mpf(4e-9)
    exact = log_c + mp.loggamma(a + k) - mp.loggamma(a) + a * mp.log(b) - (a + k) * mp.log(b + t)
    found = bn.Gamma(4, 4e-9).log_evidence(counts, exposure=times)
    assert found == pytest.approx(float(exact), abs=1e-10)
    found = bn.Gamma.point(1e9).log_evidence(counts, exposure=times)
    assert found == pytest.approx(float(log_c + k * mp.log(10**9) - 10**9 * t), abs=1e-10)
    sharp = bn.Gamma(1e9, 1)
    assert sharp.predictive().logpmf(10**9) == pytest.approx(sharp.log_evidence([10**9]), abs=1e-10)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.9999])
def test_a_batch_of_hpd_intervals_meets_both_conditions(level):
    a, b = 1.2 + 10 ** np.random.default_rng(0).uniform(-2, 5, (2, 500))
    for belief, peer in [
        (bn.Beta(a, b + 1), stats.beta(a, b + 1)),
        (bn.Gamma(a, b), stats.gamma(a, scale=1 / b)),
    ]:
        lower, upper = belief.hpd(level)
        assert np.allclose(peer.cdf(upper) - peer.cdf(lower), level, rtol=0, atol=1e-10)
        inner = peer.cdf(lower) > 1e-12 * (1 - level)
        assert inner.mean() > 0.8
        assert np.allclose(peer.logpdf(lower)[inner], peer.logpdf(upper)[inner], rtol=0, atol=1e-7)


@pytest.mark.parametrize("a", EXTREMES)
@pytest.mark.parametrize("b", EXTREMES)
def test_summaries_are_finite_at_extremes(a, b):
    for belief in (bn.Beta(a, b), bn.Gamma(a, b), bn.Normal(a, b)):
        lower, upper = belief.interval()
        region = np.array(belief.hpd_region())
        assert np.isfinite([belief.mean(), belief.std(), lower, upper, *region.flat]).all()
        assert lower <= belief.median() <= upper
        assert np.diff(region).sum() <= (upper - lower) * (1 + 1e-6) + 1e-15
        assert np.isfinite(belief.sample(20)).all()
        assert belief.exceeds(belief) == pytest.approx(0.5, abs=1e-6)
        assert not np.isnan(belief.pdf([0, 1e-320, 0.5, 1, math.inf])).any()
    assert np.allclose(bn.Dirichlet([a, b, a]).sample(50).sum(axis=1), 1)


@pytest.mark.parametrize("s", [0, 5, 1000, 999, 10**5, 6 * 10**8])
def test_intervals_after_a_billion_observations(s):
    post = bn.Beta(1, 1).update(successes=s, trials=10**9)
    # A rare event's Beta is a Gamma, and a common one's is a Normal.
    limit = stats.gamma(s + 1, scale=1e-9) if s < 10**6 else stats.norm(post.mean(), post.std())
    assert np.allclose(post.interval(), limit.interval(0.95), rtol=0, atol=1e-3 * post.std())
    assert post.probability(*post.interval()) == pytest.approx(0.95, abs=1e-7)
    assert post.probability(*post.hpd()) == pytest.approx(0.95, abs=1e-7)


def test_beta_quantiles_invert_the_distribution_function():
    values = np.array([2, 7.5, 100, 500, 999, 1000, 1001, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9])
    every = bn.Beta(values[:, None], values)
    for lower, upper in (every.interval(), every.hpd()):
        assert np.allclose(every.probability(lower, upper), 0.95, rtol=0, atol=1e-6)


def test_densities_and_predictions_keep_their_digits():
    x, n = mp.mpf(0.6), mp.mpf(10**9)
    a, b = 6 * n / 10, 4 * n / 10
    exact = (a - 1) * mp.log(x) + (b - 1) * mp.log(1 - x) - log_beta(a, b)
    post = bn.Beta(6e8, 4e8)
    assert post.logpdf(0.6) == pytest.approx(float(exact), abs=1e-9)
    assert post.pdf(0.6) == pytest.approx(float(mp.exp(exact)), rel=1e-9)
    assert post.predictive().pmf(1) == pytest.approx(0.6, rel=1e-12)
    assert post.predictive(2).pmf(2) == pytest.approx(float(a * (a + 1) / n / (n + 1)), rel=1e-10)
    exact = n * mp.log(n) - n - mp.loggamma(n)
    assert bn.Gamma(1e9, 1e9).logpdf(1) == pytest.approx(float(exact), abs=1e-9)


def test_data_far_from_zero():
    y = np.random.default_rng(0).normal(size=50)
    for make in (lambda m: bn.Normal(m, 2), lambda m: bn.NormalInverseGamma(m, 1, 2, 3)):
        near, far = make(0), make(1e9)
        assert far.log_evidence(y + 1e9) == pytest.approx(near.log_evidence(y), abs=1e-5)
        assert np.allclose(far.update(y + 1e9).std(), near.update(y).std(), rtol=1e-6)


@few
@given(sizes, sizes, st.floats(0.05, 0.999))
def test_no_interval_is_shorter_than_the_hpd(a, b, level):
    tails = np.linspace(0, 1 - level, 200)
    for belief in (bn.Beta(a + 1, b), bn.Gamma(a, b)):
        lower, upper = belief.hpd(level)
        rivals = belief.ppf((tails + level).clip(0, 1)) - belief.ppf(tails)
        assert upper - lower <= rivals.min() + 1e-9
        if upper - lower > 1e-12:
            assert belief.probability(lower, upper) == pytest.approx(level, abs=1e-4)


@few
@given(
    st.lists(st.tuples(st.floats(-20, 20), st.floats(0.1, 4)), min_size=1, max_size=4),
    st.floats(0.2, 0.99),
)
def test_a_mixtures_region_is_its_highest_ground(parts, level):
    mixture = bn.Mixture([bn.Normal(*part) for part in parts])
    region = np.array(mixture.hpd_region(level))
    water = mixture.pdf(region)
    assert np.diff(mixture.cdf(region)).sum() == pytest.approx(level, abs=1e-5)
    assert np.allclose(water, water[0, 0], rtol=1e-4)
    x = np.linspace(-35, 35, 3000)
    outside = np.searchsorted(region.ravel(), x) % 2 == 0
    assert mixture.pdf(x[outside]).max() <= water.max() * 1.001
    assert mixture.pdf(mixture.mode()) >= mixture.pdf(x).max() * (1 - 1e-6)


def test_regions_of_awkward_shapes():
    edge = math.sin(0.95 * math.pi / 4) ** 2
    assert np.allclose(bn.Beta(0.5, 0.5).hpd_region(), [(0, edge), (1 - edge, 1)], atol=1e-7)
    (_, left), (right, _) = bn.Beta(0.3, 0.7).hpd_region(0.9)
    assert stats.beta.pdf(left, 0.3, 0.7) == pytest.approx(stats.beta.pdf(right, 0.3, 0.7))
    assert bn.Beta(1, 1).hpd() == pytest.approx((0.025, 0.975))
    assert bn.Grid((0, 1)).hpd() == pytest.approx((0.025, 0.975), abs=1e-6)
    assert bn.Beta(5, 1).hpd() == pytest.approx((0.05**0.2, 1))
    assert bn.Gamma(1, 2).hpd() == pytest.approx((0, -math.log(0.05) / 2))
    spike = bn.Mixture([bn.Normal(0, 1e-6), bn.Normal(1e6, 1e3)])
    assert len(spike.hpd_region()) == 2
    steps = bn.Grid((0, 3), lambda x: 1.0 * (abs(x - 1.5) > 0.5), size=300)
    assert np.diff(steps.hpd_region(0.9)).sum() == pytest.approx(1.8, abs=1e-6)
    draws = bn.Draws(bn.Beta(0.5, 0.5).sample(100_000))
    assert np.allclose(draws.hpd_region(), [(0, edge), (1 - edge, 1)], atol=0.1)


@few
@given(sizes, sizes, st.integers(1, 60), st.integers(1, 60))
def test_exceeds_matches_the_finite_sum(a, b, c, d):
    i = np.arange(c)
    terms = special.betaln(a + i, b + d) - np.log(d + i) - special.betaln(1 + i, d)
    exact = np.exp(terms - special.betaln(a, b)).sum()
    assert bn.Beta(c, d).exceeds(bn.Beta(a, b)) == pytest.approx(exact, abs=1e-7)
    exact = stats.beta.sf(b / (b + d), a, c)
    assert bn.Gamma(a, b).exceeds(bn.Gamma(c, d)) == pytest.approx(exact, abs=1e-7)


def test_exceeds_across_kinds():
    exact = stats.norm.cdf(1 / math.hypot(1, 2))
    high, low = bn.Normal(1, 1), bn.Normal(0, 2)
    forms = [high, bn.Mixture([high]), bn.Grid((-9, 11), high), bn.Draws(high.sample(100_000))]
    for form in forms:
        assert form.exceeds(low) == pytest.approx(exact, abs=0.002)
        assert low.exceeds(form) == pytest.approx(1 - exact, abs=0.002)
        assert np.allclose(form.exceeds(bn.Normal([0, 0], 2)), exact, atol=0.002)


@few
@given(sizes, sizes, st.floats(0.01, 0.45), st.floats(0.55, 0.99))
def test_two_quantiles_give_back_the_prior(a, b, p, q):
    for prior in (bn.Beta(a + 0.3, b + 0.3), bn.Gamma(a, b), bn.Normal(a, b)):
        found = type(prior).from_quantiles({q: prior.ppf(q), p: prior.ppf(p)})
        assert np.allclose(found.parameters, prior.parameters, rtol=1e-5)


def test_a_grid_agrees_with_every_formula():
    y = [0.3, 1.9, 1.1, 2.4, 0.8]
    cases = [
        (bn.Beta(0.5, 0.5), (0, 1), stats.bernoulli, [0, 0, 0]),
        (bn.Gamma(2, 1), (0, 25), stats.poisson, [3, 0, 4]),
        (bn.Normal(0, 2), (-12, 12), stats.norm, y),
    ]
    for prior, bounds, model, data in cases:
        grid = bn.Grid(bounds, prior, model)
        ours, exact = grid.update(data), prior.update(data)
        assert grid.log_evidence(data) == pytest.approx(prior.log_evidence(data), abs=1e-4)
        assert np.allclose(ours.summary(), exact.summary(), atol=1e-3)
        assert np.allclose(ours.hpd(), exact.hpd(), atol=1e-3)
        assert np.allclose(ours.log_mass, grid.update(data[:2]).update(data[2:]).log_mass)
        for method in ("mean", "var", "median"):
            found, wanted = (getattr(each.predictive(), method)() for each in (ours, exact))
            assert found == pytest.approx(wanted, abs=1e-3)
    prior = bn.NormalInverseGamma(1, 2, 8, 7)
    grid = bn.Grid([(-4, 6), (0, 7)], prior, lambda mu, v: stats.norm(mu, v**0.5))
    assert grid.log_evidence(y) == pytest.approx(prior.log_evidence(y), abs=1e-3)
    assert np.allclose(grid.update(y).summary(), prior.update(y).summary(), atol=0.005)


def test_a_grid_follows_a_narrow_posterior():
    prior = bn.Beta(2, 3)
    grid = bn.Grid((0, 1), prior, stats.bernoulli)
    for s, f in [(0, 10**9), (500, 0), (6 * 10**8, 4 * 10**8)]:
        ours, exact = grid.update([1, 0], [s, f]), prior.update(successes=s, failures=f)
        assert np.allclose(ours.summary(), exact.summary(), rtol=0, atol=0.002 * exact.std())
        wanted = prior.log_evidence(successes=s, failures=f)
        assert grid.log_evidence([1, 0], [s, f]) == pytest.approx(wanted, abs=1e-3)
    # It zooms in on 0, and later data pull it far from there.
    assert grid.update([0], [10**6]).update([1], [10**6]).mean() == pytest.approx(0.5, abs=1e-6)
    y = np.random.default_rng(0).normal(700, 2, size=30)
    plane = bn.Grid([(-1e4, 1e4), (0, 100)], lambda mu, sd: 1 / sd, stats.norm).update(y)
    exact = bn.NormalInverseGamma.jeffreys().update(y).marginal("mu")
    assert np.allclose(plane.marginal("theta1").interval(), exact.interval(), rtol=0, atol=0.01)


def test_a_grid_need_only_hold_the_posterior():
    vague, y = bn.Normal(0, 100), [0.3, 1.9, 1.1]
    grid = bn.Grid((-5, 5), vague, stats.norm)
    assert np.allclose(grid.update(y).summary(), vague.update(y).summary(), atol=1e-5)
    assert grid.log_evidence(y) == pytest.approx(vague.log_evidence(y))
    with pytest.raises(bn.InputError, match="beyond the bound"):
        grid.std()


def test_a_grid_refuses_what_it_cannot_resolve():
    two_roots = bn.Grid((-2.3, 3.1), model=lambda root: stats.norm(root**2, 1e-6))
    ridge = bn.Grid([(0, 1), (0, 1)], model=lambda a, b: stats.norm(a + b, 1e-3))
    for grid in (two_roots, ridge):
        with pytest.raises(bn.InputError, match="too coarse"):
            grid.update([1.0])


def test_a_polars_table_is_read_by_column():
    table = pl.DataFrame({"a": [1, 0, 1], "b": [0, 0, 0]})
    assert bn.Beta(1, 1).update(table).mean().to_dict() == {"a": 0.6, "b": 0.2}
    assert bn.Dirichlet([1, 1]).update(table).mean()[1].to_dict() == {"a": 0.6, "b": 0.2}
    assert bn.Grid((0, 1), model=stats.bernoulli).update(table[["a"]]).mean() == pytest.approx(0.6)


def test_a_mixture_learns_the_same_in_any_order():
    prior = bn.Mixture([bn.Beta(900, 100), bn.Beta(100, 900)], [0.3, 0.7])
    belief, record = prior, 0.0
    for y in [1, 1, 0, 1, 0, 0]:
        record += belief.predictive().logpmf(y)
        belief = belief.update([y])
    assert record == pytest.approx(prior.log_evidence(successes=3, failures=3))
    # One weight falls below the smallest float, and recovers.
    turned = prior.update(successes=10**5, failures=0).update(successes=0, failures=10**5)
    assert np.allclose(turned.weights, [0.3, 0.7])


def test_composite_evidence_in_a_far_tail():
    flat = bn.Beta(1, 1)
    inside = integrate.quad(lambda t: t**6 * (1 - t) ** 4 / 0.3, 0.2, 0.5)[0]
    assert flat.within(0.2, 0.5).log_evidence(successes=6, failures=4) == pytest.approx(
        math.log(inside)
    )
    n = 10**6
    found = flat.within(0, 0.5).log_evidence(successes=n, failures=0)
    assert found == pytest.approx(n * math.log(0.5) - math.log(n + 1), rel=1e-12)
    assert bn.Normal([0, 50], 1).log_probability(lower=100) == pytest.approx(
        special.log_ndtr([-100, -50])
    )
    grid = bn.Grid((0, 1), model=stats.bernoulli)
    assert grid.within(0, 0.5).log_evidence([1], [n]) == pytest.approx(found, abs=1e-3)
    assert flat.log_probability(2, 3) == grid.log_probability(2, 3) == -math.inf


def test_batches_equal_their_members():
    rng = np.random.default_rng(0)
    counts, values = rng.poisson(2, (2, 3, 5)), rng.normal(size=(2, 3, 5))
    spread = np.array([1.0, 2.0, 3.0])
    cases = [
        (bn.Beta(spread, 2), counts > 1),
        (bn.Gamma(spread, 2), counts),
        (bn.Normal(0, spread), values),
        (bn.NormalInverseGamma(0, spread, 3, 2), values),
        (bn.Dirichlet(spread[:, None] + [0, 1]), counts % 2),
    ]
    for prior, data in cases:
        post, one = prior.update(data), prior[2].update(data[1, 2])
        assert post.batch == (2, 3) and post[1, 2] == one and len(list(post)) == 2
        assert prior.log_evidence(data)[1, 2] == pytest.approx(prior[2].log_evidence(data[1, 2]))
        for method in ("mean", "std", "median", "mode"):
            assert np.allclose(getattr(post, method)()[1, 2], getattr(one, method)())
        assert np.allclose(np.array(post.hpd())[:, 1, 2], one.hpd())
        assert post.sample(4).shape[:3] == (4, 2, 3)
        assert len(post.summary()) == 6 * len(one.summary())
        assert prior[0].update([]) == prior[0] and prior[0].log_evidence([]) == 0


def test_pandas_labels_carry_through():
    table = pd.DataFrame({"a": [1, 0, 1], "$b$": [True, True, True]})
    post = bn.Beta(1, 1).update(table)
    assert post.mean().to_dict() == {"a": 0.6, "$b$": 0.8}
    assert list(post.summary().index) == list(post.hpd()[0].index) == ["a", "$b$"]
    assert list(post.sample(3).columns) == ["a", "$b$"]
    assert (
        post[["$b$"]].mean().to_dict() == post[post.mean() > 0.7].mean().to_dict() == {"$b$": 0.8}
    )
    assert post.exceeds(post["a"])["a"] == pytest.approx(0.5)
    assert [text.get_text() for text in post.plot().axes[0].get_legend().texts] == ["a", r"\$b\$"]
    years = bn.Gamma(1, 1).update(events=pd.Series({2020: 3, 2021: 5}), exposure=2)
    assert years[2021] == bn.Gamma(6, 3)
    election = bn.datasets.load("election")
    by_sex = pd.crosstab(election.Sex, election.Vote)
    votes = bn.Dirichlet.jeffreys(by_sex.columns[::-1]).update(counts=by_sex)
    assert votes.mean().loc["male", "Labour"] == pytest.approx(153.5 / 448)
    assert votes.summary().loc[("female", "Other"), "mean"] == pytest.approx(11.5 / 425)
    for data in (pd.Series([1, 0], dtype="Int64"), pd.Categorical([1, 0]), iter([1, 0]), range(2)):
        assert bn.Beta(1, 1).update(data) == bn.Beta(2, 2)


def test_beliefs_are_immutable_and_can_be_copied():
    a = np.array([1.0, 2.0])
    prior = bn.Beta(a, 1)
    a[0] = 50
    assert prior.a[0] == 1
    with pytest.raises(AttributeError):
        prior.a = 3
    with pytest.raises(ValueError, match="read-only"):
        prior.update([1]).a[0] = 3
    for belief in (
        prior,
        bn.Dirichlet([1, 2]),
        bn.Mixture(prior),
        bn.Draws([1, 2]),
        bn.Grid((0, 1)),
    ):
        for twin in (copy.deepcopy(belief), pickle.loads(pickle.dumps(belief))):
            assert np.array_equal(twin.sample(3, seed=1), belief.sample(3, seed=1))
        assert not np.array_equal(belief.sample(30, seed=1), belief.sample(30, seed=2))


BETA, GAMMA, NORMAL = bn.Beta(2, 2), bn.Gamma(2, 1), bn.Normal(0, 1)
REFUSALS = [
    (lambda: bn.Beta(0, 1), "a is 0"),
    (lambda: bn.Beta([1, 2], [1, 2, 3]), "shapes"),
    (lambda: bn.Gamma(1, math.nan), "rate is nan"),
    (lambda: bn.Normal(0, -1), "sd is -1"),
    (lambda: bn.Dirichlet([1]), "two or more"),
    (lambda: BETA.update(), "exactly one"),
    (lambda: BETA.update([0.5]), "0 or 1"),
    (lambda: BETA.update([1, None]), "dropna"),
    (lambda: BETA.update([[1, 0], [1]]), "one length"),
    (lambda: BETA.update(successes=1.5, failures=1), "whole number"),
    (lambda: BETA.update(successes=5, trials=3), "trials"),
    (lambda: BETA.update([1], failures=1), "failures"),
    (lambda: BETA.hpd(95), "0.95"),
    (lambda: BETA.ppf(95), "probability"),
    (lambda: BETA.cdf(math.nan), "x is nan"),
    (lambda: BETA.sample(-1), "n must"),
    (lambda: BETA.sample(10**10), "limit"),
    (lambda: BETA.probability(0.7, 0.2), "above"),
    (lambda: BETA.within(2, 3).log_evidence([1]), "no probability"),
    (lambda: BETA.estimate(lambda d, theta: d - theta), "no lowest point"),
    (lambda: bn.Beta(1, 1).expect(lambda theta: 1 / theta), "may be infinite"),
    (lambda: bn.Beta(1e-3, 1).expect(np.log), "not finite at 0"),
    (lambda: bn.Normal(0, 1e-200), "1e-100"),
    (lambda: bn.Normal.point(0).log_evidence([1.0]), "noise_sd"),
    (lambda: GAMMA.update([3, math.inf]), "is inf"),
    (lambda: GAMMA.update([3, -1]), r"counts\[1\] is -1"),
    (lambda: GAMMA.update([3, 1], exposure=[1, 2, 3]), "shapes"),
    (lambda: GAMMA.update([3], exposure=0), "exposure of 0"),
    (lambda: GAMMA.update(waiting_times=[-1.0]), "waiting_times"),
    (lambda: GAMMA.update(waiting_times=[1.0], censored=[0, 1]), "censored"),
    (lambda: GAMMA.update(waiting_times=pd.to_timedelta(["1h"])), "timedelta"),
    (lambda: NORMAL.update([math.inf]), "finite"),
    (lambda: NORMAL.update([1], noise_sd=0), "noise_sd"),
    (lambda: NORMAL.update([1, 2], noise_sd=[1, 2]).predictive(), "noise_sd"),
    (lambda: bn.Beta.from_quantiles({0.1: 0.2, 0.9: 1.5}), "1.5"),
    (lambda: bn.Gamma.from_quantiles({0.1: 2, 0.9: 2}), "No Gamma"),
    (lambda: bn.Beta.haldane().mean(), "improper"),
    (lambda: bn.Normal.jeffreys().sample(1), "improper"),
    (lambda: bn.Normal.jeffreys().update([]), "improper too"),
    (lambda: bn.Gamma.jeffreys().predictive(), "improper"),
    (lambda: bn.NormalInverseGamma.jeffreys().update([0.1] * 3), "two different"),
    (lambda: bn.NormalInverseGamma(0, 1, 0.4, 1).mean(), "no mean"),
    (lambda: bn.Mixture([BETA, bn.Beta.haldane()]), "improper"),
    (lambda: bn.Mixture([BETA, BETA], [1, -1]), "weights"),
    (lambda: bn.Mixture([BETA, GAMMA]).update([1]), "different models"),
    (lambda: bn.Mixture([BETA]).update(successes=[1, 2], trials=3), "batch"),
    (lambda: bn.Dirichlet([1, 1, 1]).update([3, 5, 2]), "counts="),
    (lambda: bn.Dirichlet({"a": 1, "b": 1}).update(["a", None]), "none missing"),
    (lambda: bn.Grid(np.linspace(0, 1, 50)), "bounds"),
    (lambda: bn.Grid((0, 1), lambda x: x - 0.5), "negative"),
    (lambda: bn.Grid((0, 1)).update([1]), "no model"),
    (lambda: bn.Grid((0, 1), model=stats.bernoulli).update([1, 2]), "2.0 is impossible"),
    (lambda: bn.Grid((-1, 1), model=stats.bernoulli).update([1]), "undefined"),
    (lambda: bn.compare([BETA, BETA], [1], model_prior=[0, 0]), "not all zero"),
    (lambda: bn.compare([BETA, 0.5], [1]), "log_evidence"),
    (lambda: bn.bayes_factor(bn.Beta.point(0), bn.Beta.point(1), [0, 1]), "impossible"),
    (lambda: bn.maximum_entropy(mean=1), "finite bounds"),
    (lambda: bn.maximum_entropy(mean=2, bounds=(0, 1)), "No distribution"),
]


@pytest.mark.parametrize(("call", "pattern"), REFUSALS, ids=[pattern for _, pattern in REFUSALS])
def test_bad_input_is_named(call, pattern):
    with pytest.raises(bn.InputError, match=pattern):
        call()


@pytest.mark.parametrize("rate", [1e-9, 1.0, 1e9, 1e15])
def test_a_predicted_count_keeps_its_digits_at_any_rate(rate):
    """With a whole shape, the probabilities are ratios of integers."""
    future, b = bn.Gamma(3, rate).predictive(), Fraction(rate)
    exact = [math.comb(k + 2, k) * (b / (b + 1)) ** 3 / (b + 1) ** k for k in range(4)]
    below = [sum(exact[: k + 1]) for k in range(4)]
    for ours, theirs in (
        (future.pmf, exact),
        (future.cdf, below),
        (future.sf, [1 - p for p in below]),
    ):
        assert np.allclose(ours(range(4)), [float(p) for p in theirs], rtol=1e-12, atol=0)
    assert future.mean() == pytest.approx(3 / rate, rel=1e-14, abs=0)


def test_a_batch_of_contests_agrees_with_the_finite_sum():
    """With a whole first parameter, the chance that one Beta exceeds another is a sum."""
    rng = np.random.default_rng(0)
    a = np.ceil(np.exp(rng.uniform(-1, 6, 3000)))
    b, c = np.exp(rng.uniform(-0.69, 10, 3000)), a * rng.uniform(0.5, 2, 3000)
    d = np.maximum(b * rng.uniform(0.5, 2, 3000), 0.5)
    i = np.arange(a.max())[:, None]
    logs = special.betaln(c + i, b + d) - special.betaln(1 + i, b) - special.betaln(c, d)
    exact = np.where(i < a, np.exp(logs) / (b + i), 0).sum(axis=0)
    assert np.allclose(bn.Beta(a, b).exceeds(bn.Beta(c, d)), exact, rtol=0, atol=2e-8)
    assert np.allclose(bn.Beta(d, c).exceeds(bn.Beta(b, a)), exact, rtol=0, atol=2e-8)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "Int64", "category"])
def test_long_columns_of_any_type_give_the_posterior_of_a_list(dtype):
    values = np.random.default_rng(0).integers(2, size=5000)
    column = pd.Series(values).astype(dtype)
    for prior in bn.Beta(2, 3), bn.Gamma(2, 3), bn.Normal(1, 2), bn.Dirichlet([1, 2]):
        assert prior.update(column) == prior.update(values.tolist())
        assert prior.log_evidence(column) == pytest.approx(prior.log_evidence(values.tolist()))


def test_masked_categories_and_rows_for_a_model_of_one_value_are_refused():
    with pytest.raises(bn.InputError, match="masked"):
        bn.Dirichlet([1, 1]).update(np.ma.masked_equal([0, 1, 1], 0))
    with pytest.raises(bn.InputError, match="one column"):
        bn.Grid((0, 1), model=stats.bernoulli).update([[0, 1], [1, 1]])


@pytest.mark.parametrize("df", [np.inf, [1.0, 4.0, 30.0, np.inf]])
def test_quantiles_of_random_mixtures_have_the_probability_asked_for(df):
    rng, q = np.random.default_rng(0), [1e-6, 0.025, 0.5, 0.9, 1 - 1e-6]
    centres = rng.normal(size=(400, 4)) * rng.lognormal(0, 3, (400, 1))
    scales, weights = rng.lognormal(0, 2, (400, 4)), rng.dirichlet([0.3] * 4, 400)
    found = mixture_quantiles(q, centres, scales, weights, df)[..., None]
    below, above = (
        (f(found, df, centres, scales) * weights).sum(axis=-1) for f in (stats.t.cdf, stats.t.sf)
    )
    assert np.allclose(below.T, q, rtol=1e-5, atol=0)
    assert np.allclose(above.T, 1 - np.array(q), rtol=1e-5, atol=0)
    assert np.allclose(below.T, q, rtol=0, atol=1e-8)


def test_long_work_is_the_same_on_any_number_of_cores(monkeypatch):
    x = np.random.default_rng(0).normal(size=600_000)

    def answers(threads):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        plane = bn.Grid([(-2, 2), (0.3, 4)], model=stats.norm, size=150).update(x[:20])
        shares = bn.Dirichlet([2, 3, 4]).sample(30_001, seed=3)
        assert shares.index.equals(pd.RangeIndex(30_001)) and shares[0].is_unique
        assert stats.kstest(shares[0], stats.beta(2, 7).cdf).pvalue > 0.001
        return [shares, plane.log_mass, bn.NormalInverseGamma.jeffreys().update(x).parameters]

    assert all(map(np.array_equal, answers("1"), answers("2")))


@pytest.mark.parametrize("rows", [2, 5])
def test_a_table_that_is_not_data_keeps_its_shape(rows):
    joint = bn.NormalInverseGamma(5, 2, 3, 4)
    points = joint.sample(rows)
    mu, variance = points.mu, points.variance
    expected = stats.norm.logpdf(mu, 5, np.sqrt(variance / 2))
    expected += stats.invgamma.logpdf(variance, 3, scale=4)
    for table in (points, points[["variance", "mu"]], pl.from_pandas(points)):
        assert np.allclose(joint.logpdf(table), expected)
    batch = bn.Beta(pd.Series({"a": 2, "b": 50}), 3)
    drawn = batch.sample(rows)
    assert np.allclose(batch.pdf(drawn), stats.beta.pdf(drawn, [2, 50], 3))
    with pytest.raises(bn.InputError, match="labels differ"):
        batch.pdf(drawn[["b", "a"]])
    counts = pd.DataFrame(np.arange(2 * rows).reshape(rows, 2))
    assert np.array_equal(bn.Beta(1, 1).update(successes=counts, failures=0).a, 1 + counts)
    assert bn.diagnose(pl.from_pandas(joint.sample(50))).equals(bn.diagnose(joint.sample(50)))


def test_a_table_of_exposures_or_noises_goes_with_its_table_of_data():
    y, other = pd.DataFrame([[1, 2], [3, 9]]), pd.DataFrame([[1.0, 2.0], [4.0, 8.0]])
    assert np.allclose(bn.Gamma(1, 1).update(y, exposure=other).rate, 1 + other.sum())
    assert np.allclose(bn.Normal(0, 1).update(y, other).sd ** -2, 1 + (other**-2).sum())


def test_extreme_weights_and_trials():
    assert bn.Mixture([bn.Beta(1, 1), bn.Beta(2, 2)], [1e308] * 2).weights.tolist() == [0.5, 0.5]
    with pytest.raises(bn.InputError, match="trials"):
        bn.Beta(1, 1).predictive(1e30)


TABLE = pd.DataFrame({"a": [1, 2, 3], "b": [10, 20, 30]})
SWAPPED, BY_NAME = TABLE[["b", "a"]], pd.Series({"a": 10.0, "b": 100.0})
POINTS = pd.DataFrame({"mu": [10, 100], "variance": [1, 2]}, ["a", "b"])
GRID = {
    "bounds": [(0, 5)] * 2,
    "log_likelihood": lambda row, a, b: -((row[0] - a) ** 2) / 99,
    "size": 50,
}
PAIRED = {
    "exposure": (lambda x: bn.Gamma(1, 1).update(TABLE, exposure=x), TABLE, SWAPPED),
    "noise": (lambda x: bn.Normal(0, 1).update(TABLE, x), TABLE.a, TABLE.a[::-1]),
    "censored": (
        lambda x: bn.Gamma(1, 1).update(waiting_times=TABLE, censored=x > 2), TABLE, TABLE[::-1]
    ),
    "parameters": (lambda x: bn.Beta(TABLE, x), TABLE, SWAPPED),
    "totals": (lambda x: bn.Beta(1, 1).update(successes=TABLE, failures=x), TABLE, SWAPPED),
    "counts ahead": (bn.Gamma(BY_NAME, 1).predictive, BY_NAME, BY_NAME[::-1]),
    "trials ahead": (bn.Beta(BY_NAME, 1).predictive, BY_NAME, BY_NAME[::-1]),
    "noise ahead": (bn.Normal(BY_NAME, 1).predictive, BY_NAME, BY_NAME[::-1]),
    "points": (bn.NormalInverseGamma(BY_NAME, 1, 2, 2).pdf, POINTS, POINTS[::-1]),
    "grid rows": (lambda x: bn.Grid(**GRID).update(TABLE, x), TABLE.a, TABLE.a[::-1]),
    "grid columns": (lambda x: bn.Grid(**GRID).update(TABLE / 9).update(x / 9), TABLE, SWAPPED),
    "log weights": (
        lambda x: bn.monte_carlo(np.sin, pd.Series(np.arange(500.0)), x),
        pd.Series(np.linspace(0, 0.1, 500)),
        pd.Series(np.linspace(0, 0.1, 500))[::-1],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", PAIRED)
@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
def test_labels_in_another_order_are_not_paired_by_position(name):
    call, aligned, shuffled = PAIRED[name]
    call(aligned)
    with pytest.raises(bn.InputError, match="labels differ"):
        call(shuffled)


def test_a_grid_gives_a_function_its_parameters_by_name():
    y = np.random.default_rng(0).normal(5, 2, 60)
    bounds = {"sigma": (0.5, 10), "mu": (0.5, 10)}
    by_model = bn.Grid(bounds, model=lambda mu, sigma: stats.norm(mu, sigma))
    by_logs = bn.Grid(bounds, log_likelihood=lambda y, mu, sigma: stats.norm.logpdf(y, mu, sigma))
    for grid in (by_model, by_logs):
        assert np.allclose(
            grid.update(y).mean()[["mu", "sigma"]], [y.mean(), y.std(ddof=3.5)], rtol=0.01
        )


def test_a_table_of_bounds_is_read_by_name():
    start, bounds = {"a": 0.5, "b": 0.5}, {"b": (0, 1), "a": (-50, 50)}
    found = [
        bn.laplace(
            lambda x: -((x["a"] - 3) ** 2) - (x["b"] - 0.5) ** 2 * 99, start, bounds=each
        ).mean()
        for each in (bounds, pd.DataFrame(bounds).T)
    ]
    assert found[0].equals(found[1]) and abs(found[0]["a"] - 3) < 0.05
