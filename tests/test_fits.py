"""What every kind of fit must do, and its saved form."""

import json
import random
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesnb as bn

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SAVED = Path(__file__).parent / "saved_models"
ANSWERS = json.loads((SAVED / "fit_answers.json").read_text())


@cache
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=120), "h": [*"pq"] * 60, "g": np.arange(120) // 12})
    rows["y"] = rows.x + (rows.h == "q") + rng.normal(0, 0.5, 10)[rows.g] + rng.normal(size=120)
    rows["t"], rows["up"], rows["grade"] = (
        np.exp(rows.y / 2),
        rows.y > 0.5,
        np.digitize(rows.y, [0, 1]),
    )
    return rows.assign(k=rng.poisson(2 * rows.t), alive=rng.random(120) < 0.2)


KINDS = {
    "linear": ("y ~ scale(x) + h", None, {}),
    "multilevel": ("y ~ x + h + (x|g)", None, {}),
    "logistic": ("up ~ x + h", "binomial", {"method": "laplace"}),
    "poisson": ("k ~ x + h", "poisson", {"method": "grid"}),
    "student_t": ("y ~ x + h + (1|g)", "student_t", {}),
    "inflated": ("k ~ x + h + (1|g)", "zero_inflated_poisson", {}),
    "weibull": ("t ~ x + h + (1|g)", "weibull", {"censored": "alive"}),
    "lognormal": ("t ~ x + h", "lognormal", {"censored": "alive", "method": "laplace"}),
    "ordinal": ("grade ~ x + h + (1|g)", "ordinal", {}),
    "categorical": ("grade ~ x + h", "categorical", {}),
}


@cache
def fitted(kind, **more):
    formula, family, options = KINDS[kind]
    if family is None:
        return bn.regress(formula, table(), **more)
    return bn.glm(formula, table(), family, chains=2, **options, **more)


@pytest.mark.parametrize("kind", KINDS)
def test_every_fit_answers_every_question(kind):
    fit, rows = fitted(kind), table()
    a, b = fit.coefficients.index[-2:]
    gap = fit.draws[a] - fit.draws[b]
    assert (
        fit.converged
        and "prior: " in repr(fit)
        and "~" in repr(fit.prior) + "~" * (kind == "linear")
    )
    assert abs(fit.contrast(f"{a} - {b}")["mean"].item() - gap.mean()) < 0.1 * gap.std()
    assert abs(fit.probability(f"{a} > {b}") - (gap > 0).mean()) < 0.03
    assert np.allclose(np.diag(fit.covariance()), fit.std() ** 2, rtol=0.01)
    assert 0.15 < fit.r2()["mean"] < 0.8 and 0.5 < (fit.residuals().studentised ** 2).mean() < 2.5
    assert fit.check(draws=200).p_value.iloc[0] == pytest.approx(0.5, abs=0.4)
    assert fit.predict(rows[:2], "mean").columns.name == "of the mean"

    low, high = (fit.predict_draws(rows.assign(h=h), "mean").mean(axis=1) for h in "pq")
    for scale, by_hand in [("difference", high - low)] + [("ratio", high / low)] * (
        bool(low.min() > 0.01)
    ):
        found = fit.effect("h", scale=scale)
        assert np.allclose(found["mean"], by_hand.mean(axis=0), atol=0.05 * found.sd.max())
        assert np.allclose(found.sd, by_hand.std(axis=0), rtol=0.05)
    assert np.allclose(fit.average_prediction("h", ["q"])["mean"], high.mean(axis=0), atol=0.01)
    assert fit.effect("x", by="h")["mean"].iloc[-1] > 0 and np.isfinite(fit.loo().elpd)
    assert fit.plot_effect("x", by="h").axes and fit.plot_check().axes and fit.plot_residuals().axes


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_fit_answers_as_before_and_holds_no_row(kind, tmp_path):
    fit, rows = fitted(kind), table()
    fit.save(path := tmp_path / "fit.json")
    back, slack = bn.load(path), 0.05 if fit.method == "grid" else 1e-5
    assert np.allclose(back.summary(), fit.summary(), atol=slack)
    assert np.allclose(
        back.predict(rows.assign(g=rows.g + 5)), fit.predict(rows.assign(g=rows.g + 5)), atol=1e-4
    )
    assert np.allclose(back.effect("x", data=rows), fit.effect("x"), atol=1e-4)
    with warnings.catch_warnings(action="ignore"):  # a loaded fit cannot refit
        own = fit.loo() if kind == "linear" else fit.loo(refits=0)
        assert back.loo(data=rows).elpd == pytest.approx(own.elpd, abs=1e-3)
    assert repr(back.prior) == repr(fit.prior) and not back.view.sources
    assert not any(f"{x:.6f}"[:-1] in path.read_text() for x in rows.x)
    with pytest.raises(bn.InputError, match="data="):
        back.residuals()
    back.save(again := tmp_path / "again.json")
    assert bn.load(again).summary().equals(back.summary())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_fit_saved_by_an_earlier_release_still_predicts(name):
    """The files are never regenerated."""
    found = bn.load(SAVED / name).predict(bn.datasets.load("penguins").dropna()[::100], "mean")
    assert np.allclose(found[["mean", "sd"]], ANSWERS[name], rtol=1e-6)


def test_only_a_linear_fit_learns_more_after_loading(tmp_path):
    rows, path = table().assign(h=[*"pq"] * 50 + ["a"] * 20), tmp_path / "fit.json"
    bn.regress("y ~ x * h", rows[:100]).save(path)
    assert np.allclose(
        bn.load(path).update(rows[100:]).summary(), bn.regress("y ~ x * h", rows).summary()
    )
    fitted("logistic").save(path)
    with pytest.raises(bn.InputError, match="without its rows"):
        bn.load(path).update(rows)


@pytest.mark.parametrize(
    "right",
    [
        "poly(x, 2) + C(h, contr.treatment('q')) + cr(t, df=3, constraints='center')",
        "np.where(x > limit, x, 0) + I(t ** 2) + h.isin(['p']) + C(g, contr.helmert)",
        "`odd name` + log(`odd name`) + I(day.dt.month) + day + C(quarter) + I(size > 'low')",
        "pd.cut(x, [-9, 0, 9]) + bs(t, df=4)",
    ],
)
def test_transforms_and_types_survive_saving(right, tmp_path):
    limit, rows = 0.5, table().assign(day=pd.date_range("2024-01-01", periods=120, freq="5D"))  # noqa: F841
    rows["odd name"], rows["quarter"] = rows.t, rows.day.dt.to_period("Y").dt.start_time
    rows["size"] = pd.Categorical.from_codes(rows.grade, ["low", "mid", "high"], ordered=True)
    (fit := bn.regress(f"k ~ {right}", rows)).save(path := tmp_path / "fit.json")
    assert bn.load(path).predict(rows).equals(fit.predict(rows))


@pytest.mark.parametrize(
    "code",
    [
        "print(x)",
        "x.to_csv()",
        "I(x.__class__)",
        "I((lambda: x)())",
        "I(x + 9**9**9)",
        "x.apply('sum')",
    ],
)
def test_a_file_whose_formula_does_more_than_arithmetic_is_refused(code, tmp_path):
    bn.regress("y ~ log(t)", table()).save(path := tmp_path / "fit.json")
    path.write_text(path.read_text().replace("log(t)", code).replace('["t"]', '["x"]'))
    with pytest.raises(bn.InputError, match="runs code"):
        bn.load(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ANSWERS)
def test_a_damaged_file_loads_or_is_refused(name, tmp_path):
    rng, text, path = random.Random(0), (SAVED / name).read_text(), tmp_path / "fit.json"
    path.write_text(text.replace('"version": 1', '"version": 99'))
    with pytest.raises(bn.InputError, match="Upgrade"):
        bn.load(path)
    for _ in range(60):
        node = document = json.loads(text)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], dict | list)) or rng.random() < 0.3:
                break
            node = node[key]
        node[key] = rng.choice([None, -1, "x", [], {}, [[1]]])
        path.write_text(json.dumps(document))
        try:
            assert len(bn.load(path).summary())
        except bn.InputError:
            continue


def test_prior_only_ignores_the_outcomes():
    law = stats.gamma(2)
    options = {
        "prior_sd": {"Intercept": 3, "h": 2, "x": 1},
        "prior_mean": {"h": 5},
        "group_prior": law,
    }
    draws = bn.glm("k ~ x + h + (1|g)", table(), "poisson", prior_only=True, **options).draws
    for name, law in [
        ("Intercept", stats.norm(0, 3)),
        ("h[T.q]", stats.norm(5, 2)),
        ("sd(Intercept|g)", stats.gamma(2)),
    ]:
        assert stats.kstest(draws[name], law.cdf).pvalue > 0.001
    linear = bn.regress("y ~ x", table(), bn.ConjugatePrior(sd=2, sigma=1, df=50), prior_only=True)
    assert np.allclose(linear.std()[:2], 2 * np.sqrt(50 / 48)) and len(linear.check())
    for kind in ("ordinal", "categorical", "student_t", "weibull"):
        assert len(fitted(kind, prior_only=True).predict_draws(table(), "observation")) == 2000
    with pytest.raises(bn.InputError, match="improper"):
        bn.regress("y ~ x", table(), prior_only=True)


def test_ratios_and_exact_effects():
    fit, linear = fitted("logistic"), bn.regress("y ~ x * h + I(x**2)", rows := table())
    assert np.allclose(
        fit.ratios()[["lower", "upper"]], np.exp(fit.summary()[["lower", "upper"]]), 0.06
    )
    assert np.allclose(
        linear.effect("h"), linear.contrast({"h[T.q]": 1, "x:h[T.q]": rows.x.mean()})
    )
    slope = {"x": 1, "x:h[T.q]": 0.5, "I(x ** 2)": 2 * rows.x.mean()}
    assert np.allclose(linear.effect("x"), linear.contrast(slope), rtol=0.01)
    for call, message in [
        (lambda: linear.ratios(), "identity"),
        (lambda: linear.effect("y"), "'x', 'h'"),
        (lambda: linear.effect("h", ["p", "z"]), "unseen"),
        (lambda: linear.effect("h", ["p"]), "two or more"),
        (lambda: linear.effect("x", scale="ratio"), "two values"),
        (lambda: linear.effect("h", scale="odds ratio"), "probability"),
        (lambda: fitted("ordinal").predict(rows, "observation"), "predict_draws"),
    ]:
        with pytest.raises(bn.InputError, match=message):
            call()


def test_imputation_undoes_the_bias_of_gaps_that_depend_on_the_outcome():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=600), "h": rng.choice([*"pq"], 600)})
    rows["y"] = rows.x + (rows.h == "q") + rng.normal(size=600)
    holed = rows.assign(x=rows.x.mask((rows.y > 1) & (rng.random(600) < 0.8)))
    holed["h"] = rows.h.mask(rng.random(600) < 0.1)
    whole, pooled = bn.regress("y ~ x + h", rows), bn.fit_imputed("y ~ x + h", holed, imputations=8)
    assert bn.regress("y ~ x + h", holed.dropna()).summary().upper["x"] < whole.mean()["x"]
    assert pooled.n == 600 and (abs(pooled.mean() - whole.mean()) < 2 * pooled.std()).all()
    assert pooled.std()["x"] > whole.std()["x"] and len(pooled.effect("h")) == 1


def test_your_own_model_has_arrays_bounds_and_a_loo():
    rows = table()
    X, y = np.c_[np.ones(120), rows.x], rows.y.to_numpy()

    def terms(p):
        return stats.norm.logpdf(y, X @ p["beta"], p["sigma"])

    def density(p):
        return -(((y - X @ p["beta"]) / p["sigma"]) ** 2).sum() / 2 - 121 * np.log(p["sigma"])

    def gradient(p):
        miss, sigma = y - X @ p["beta"], p["sigma"]
        return {"sigma": miss @ miss / sigma**3 - 121 / sigma, "beta": miss @ X / sigma**2}

    start, bounds = {"beta": [0, 0.5], "sigma": 1}, {"sigma": (0, None), "beta": ([None, 0], 9)}
    own, exact = (
        bn.mcmc(density, start, bounds=bounds, gradient=gradient),
        bn.regress("y ~ x", rows),
    )
    assert own.names == ("beta[0]", "beta[1]", "sigma")
    assert np.allclose(own.summary(), exact.summary(), atol=0.02)
    assert np.allclose(own.loo(terms).pointwise, exact.loo().pointwise, atol=0.05)
    for function, message in [(None, "log_likelihood="), (density, "not a sum")]:
        with pytest.raises(bn.InputError, match=message):
            own.loo(function)


def test_imputing_reads_and_weighs_as_a_single_fit_does(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": (x := rng.normal(size=300)), "y": 2 * x + rng.normal(size=300)})
    rows.loc[:9, "x"], rows.loc[10:19, "x"] = np.nan, -99
    rows.to_csv(path := tmp_path / "rows.csv", sep=";", index=False)
    for data, options in [(rows, {"weights": np.ones(300)}), (path, {"sep": ";"})]:
        fit = bn.fit_imputed("y ~ x", data, imputations=3, missing_values=[-99], **options)
        assert fit.summary().loc["x", "mean"] == pytest.approx(2, abs=0.2)
