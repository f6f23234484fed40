"""Linear models against certified values, statsmodels, SciPy and their own identities."""

import contextlib
import json
import math
import pickle
import subprocess
import sys
from decimal import Decimal
from functools import partial

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.formula.api import wls
from statsmodels.regression.linear_model import WLS

import bayesnb as bn
from bayesnb.engine.base.blas import single_threaded_blas
from bayesnb.engine.formula.model_matrix import read_design
from bayesnb.engine.numerics.qr import qr_r


def simulated(n=60, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    frame["g"] = rng.permutation(np.resize(["p", "q", "r"], n))
    frame["k"] = rng.permutation(np.resize([1, 2], n))
    frame["w"] = rng.uniform(0.5, 2, n)
    return frame.assign(y=1 + frame.a + (frame.g == "q") + rng.normal(size=n))


def same(first, second, rtol=1e-9):
    pd.testing.assert_frame_equal(first, second, rtol=rtol, atol=1e-11)


def reference_fit(shared, name):
    expected = json.loads((shared / "regression/expected.json").read_text())[name]
    return bn.regress(expected["formula"], shared / "regression" / expected["file"]), expected


@pytest.mark.parametrize("name", ["norris", "longley", "filip", "wampler1", "wampler4"])
def test_seven_digits_on_the_nist_sets(shared, name):
    fit, expected = reference_fit(shared, name)
    table, df = fit.summary(), fit.n - len(expected["mean"])
    assert [row.replace(" ", "") for row in table.index] == [*expected["mean"], "sigma"]
    np.testing.assert_allclose(table["mean"][:-1], list(expected["mean"].values()), rtol=1e-7)
    sd = np.array(list(expected["sd"].values())) * np.sqrt(df / (df - 2))
    np.testing.assert_allclose(table["sd"][:-1], sd, rtol=1e-6)
    assert table.notna().all().all()


@pytest.mark.parametrize("name", ["kidiq", "mesquite"])
def test_posteriordb(shared, name):
    fit, expected = reference_fit(shared, name)
    table, sd = fit.summary().drop("sigma"), pd.Series(expected["sd"])
    assert (abs(table["mean"] - pd.Series(expected["mean"])) < 0.05 * sd).all()
    assert (abs(table["sd"] / sd - 1) < 0.05).all()


TERMS = [
    *["a", "g", "C(k)", "a:g", "g:C(k)", "a:b", "2:c", "poly(b, 2):g", "scale(log(w))"],
    *["C(g, contr.sum)", "C(g, contr.treatment('q')):c", "C(g, contr.helmert)", "C(g, contr.poly)"],
    *["bs(a, df=4)", "bs(b, df=4, include_intercept=True)", "cr(c, df=3)", "I(a > 0)", "Q('b')"],
    *["standardize(a)", "scale(b, center=False)", "scale(c, center=1.5, ddof=0)", "{a * w}"],
    *["I(center(scale(a) ** 2) / 2)", "C(k, levels=[2, 1, 3])", "poly(c, 2, raw=True)"],
    *["g:C(k):a", "C(k):I(b > 0):g", "C(g, spans_intercept=False)", "C(g, [[1], [2], [4]])"],
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(TERMS), min_size=1, max_size=4), st.sampled_from("01"))
def test_the_design_is_formulaics(terms, intercept):
    frame, right = simulated(), " + ".join([intercept, *terms])
    design, theirs = read_design(f"y ~ {right}", frame)[0], formulaic.model_matrix(right, frame)
    assert design.columns == tuple(theirs.columns)
    np.testing.assert_allclose(design.rows(frame).X, theirs.astype(float), atol=1e-12)
    np.testing.assert_allclose(design.new_rows(frame[5:6]).X, theirs[5:6].astype(float), atol=1e-12)


def test_weighted_least_squares_agrees_with_statsmodels():
    frame, formula = simulated(), "y ~ g + a + b"
    ours, theirs = (
        bn.regress(formula, frame, weights="w"),
        wls(formula, frame, weights=frame.w).fit(),
    )
    np.testing.assert_allclose(ours.summary(0.9)[["lower", "upper"]][:-1], theirs.conf_int(0.1))
    table = theirs.get_prediction(frame, weights=frame.w).summary_frame()
    np.testing.assert_allclose(ours.predict(frame)["upper"], table.obs_ci_upper)
    np.testing.assert_allclose(ours.predict(frame, "mean")["lower"], table.mean_ci_lower)
    contrast = ours.contrast("g[T.q] - 2 * a + b / 4")[["lower", "upper"]]
    np.testing.assert_allclose(contrast, theirs.t_test([0, 1, 0, -2, 0.25]).conf_int())
    level = ours.region(["a", "b"]).level_at({"a": 1, "b": 0})
    assert level == pytest.approx(1 - theirs.f_test("a = 1, b = 0").pvalue)
    assert ours.probability("b > 0") == pytest.approx(stats.t.cdf(theirs.tvalues["b"], 55))
    same(ours.summary(), bn.regress(formula, frame, weights=frame.w.to_numpy()).summary())


@settings(max_examples=15)
@given(st.integers(1, 12), st.integers(0, 99))
def test_evidence_is_the_prior_predictive_and_loo_is_a_ratio_of_evidences(n, seed):
    frame, root = simulated(n, seed), np.random.default_rng(seed).normal(size=(3, 5))
    prior = bn.ConjugatePrior(mean=[1, 0, -1], precision=root @ root.T, sigma=2, df=3)
    fit, X = bn.regress("y ~ a + b", frame, prior, weights="w"), np.c_[[1] * n, frame.a, frame.b]
    shape = 4 * (np.diag(1 / frame.w) + X @ np.linalg.solve(root @ root.T, X.T))
    exact = stats.multivariate_t(X @ [1, 0, -1], shape, df=3).logpdf(frame.y)
    assert fit.log_evidence == pytest.approx(exact)
    rest = bn.regress("y ~ a + b", frame[1:], prior, weights="w").log_evidence if n > 1 else 0
    assert fit.loo().pointwise[0] == pytest.approx(exact - rest)


def test_the_one_parameter_prior_means_the_same_here():
    frame, prior = simulated(), bn.NormalInverseGamma(1, 2, 3, 4)
    evidence = bn.regress("y ~ 1", frame, prior).log_evidence
    assert evidence == pytest.approx(prior.log_evidence(frame.y))


def test_a_proper_g_prior_is_the_conjugate_prior_it_describes():
    frame = simulated()
    X = np.c_[np.ones(60), frame.a]
    spelled = bn.ConjugatePrior(mean=[3, 0], precision=X.T @ X / 7, sigma=2, df=5)
    fits = [bn.regress("y ~ a", frame, p) for p in (spelled, bn.GPrior(7, sigma=2, mean=3, df=5))]
    same(fits[0].summary(), fits[1].summary())
    assert fits[0].log_evidence == pytest.approx(fits[1].log_evidence)


GROWING = ["a * g", "0 + g + a", "C(g, contr.sum) * C(k)", "a:g + b", "C(g, contr.poly) * a * b"]


@pytest.mark.parametrize("right", [*GROWING, "C(k):g:a + b:a", "poly(a, 2, raw=True) * g"])
@pytest.mark.parametrize("late", "pr")
def test_update_with_a_new_level_equals_the_batch(right, late):
    frame, formula = simulated(), f"y ~ {right}"
    for prior in (None, bn.ConjugatePrior(mean=0.5, sd=2, sigma=1)):
        first = bn.regress(formula, frame[frame.g != late], prior, weights="w")
        before = first.summary()
        second = first.update(frame[:0]).update(frame[frame.g == late])
        same(second.summary(), bn.regress(formula, frame, prior, weights="w").summary())
        same(first.summary(), before)


def test_transforms_and_a_g_prior_are_fixed_by_the_first_fit():
    frame = simulated()
    first = bn.regress("y ~ scale(a)", frame[:20], bn.GPrior())
    scaled = frame.assign(a=(frame.a - frame.a[:20].mean()) / frame.a[:20].std())
    prior = bn.regress("y ~ a", scaled[:20], bn.GPrior()).prior
    batch = bn.regress("y ~ a", scaled, prior)
    np.testing.assert_allclose(first.update(frame[20:]).summary(), batch.summary())


def test_two_identical_predictors():
    frame = simulated().assign(twin=lambda f: f.a)
    with pytest.raises(ValueError, match="'twin' can be computed from 'a',"):
        bn.regress("y ~ a + b + twin", frame)
    slopes = bn.regress("y ~ a + twin", frame, bn.ConjugatePrior(sd=10, sigma=1)).coefficients
    assert slopes["a"] == pytest.approx(slopes["twin"])


@pytest.mark.parametrize("n", [10, 300_000])
def test_collinearity_is_found_at_any_length(n):
    frame = simulated(n).assign(tenth=0.1)
    for right in ["a + tenth", "g + I(g == 'p')", "a + b + I(1e6 + a / 3 - b)"]:
        with pytest.raises(ValueError, match="collinear"):
            bn.regress(f"y ~ {right}", frame)
    assert not bn.regress("I(0.1 + a / 3) ~ a + g", frame).summary()["sd"].any()


def test_units_and_shifts_change_nothing():
    frame = simulated(5000)
    plain = bn.regress("y ~ a", frame).summary()[1:]
    same(
        bn.regress("y ~ a", frame.assign(a=frame.a + 1e8, y=frame.y + 1e8)).summary()[1:],
        plain,
        1e-6,
    )
    for unit in (1e-5, 1e-100, 1e100):
        same(bn.regress("y ~ a", frame.assign(y=frame.y * unit)).summary()[1:] / unit, plain)
    quiet = bn.regress("y ~ a", frame.assign(y=1e8 + frame.y * 1e-5)).summary()[1:]
    same(quiet / 1e-5, plain, 1e-2)


def test_column_types_do_not_matter():
    import polars

    frame = simulated().assign(flag=lambda f: f.b > 0, big=np.arange(60) * 10**9)
    formula = "y ~ a + g + C(k) + flag + I(big**2)"
    expected = bn.regress(formula, frame.astype({"big": float})).summary()
    for other in [
        frame.convert_dtypes(),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.astype(object),
        frame.astype({"g": pd.CategoricalDtype(["unused", "p", "q", "r"]), "k": "category"}),
        frame.assign(a=frame.a.map(Decimal)).set_axis([7] * 60),
        frame.set_index(["w", "c"]),
        polars.from_pandas(frame),
    ]:
        same(bn.regress(formula, other).summary(), expected)


def test_gaps_and_zero_weights_are_counted():
    frame = simulated()
    holed = frame.assign(
        a=frame.a.mask(frame.index < 3), g=frame.g.mask(frame.index == 3), c=np.nan
    )
    with pytest.warns(bn.Notice, match=r"4 of 60 rows .* 'a' \(3\), 'g' \(1\)"):
        fit = bn.regress("y ~ center(a) + g", holed)
    same(fit.summary(), bn.regress("y ~ center(a) + g", frame[4:]).summary())
    with pytest.warns(bn.Notice, match="4 of 60 rows .* weight of zero"):
        fit = bn.regress("y ~ a", frame, weights=frame.index >= 4)
    same(fit.summary(), bn.regress("y ~ a", frame[4:]).summary())
    assert len(fit.loo().pointwise) == 56


def test_the_callers_functions_and_constants_are_used_and_frozen():
    frame, knot, a, scale = simulated(), 0.5, "not the column", "not the transform"

    def hinge(x):
        return np.maximum(x, 0)

    fit = bn.regress("y ~ scale(a) + hinge(a - knot) + I(math.pi * b)", frame)
    before, knot = fit.predict(frame), knot + 1
    same(fit.predict(frame), before)
    assert (a, scale) == ("not the column", "not the transform")
    circle = pickle.loads(pickle.dumps(bn.regress("y ~ I(math.tau * b)", frame)))
    assert circle.contrast("I(math.tau*b)")["mean"].item() == pytest.approx(
        bn.regress("y ~ b", frame).coefficients["b"] / math.tau
    )
    same(circle.predict(frame), bn.regress("y ~ b", frame).predict(frame))


def test_a_fit_does_not_carry_its_rows_or_follow_later_edits():
    frame = simulated(20_000)
    fit = bn.regress("y ~ a + g", frame)
    elpd, saved = fit.loo().elpd, pickle.dumps(fit)
    assert len(saved) < 5000 and pickle.loads(saved).loo(data=frame).elpd == elpd
    frame.loc[0, "y"] = 99.0
    assert fit.loo().elpd == elpd
    with pytest.raises(ValueError, match="not the 20,000 that were fitted"):
        fit.loo(data=frame)


BAD = {
    "Too few rows": lambda f: bn.regress("y ~ a + b", f[:3]),
    "no rows": lambda f: bn.regress("y ~ a", f[:0]),
    r"no rows.*'a' \(60\)": lambda f: bn.regress("y ~ a", f.assign(a=np.nan)),
    "'y' is infinite in row 0": lambda f: bn.regress("y ~ a", f.assign(y=np.inf)),
    "'a' is infinite": lambda f: bn.regress("y ~ scale(a)", f.assign(a=-np.inf)),
    r"'log\(a\)' is undefined": lambda f: bn.regress("y ~ log(a)", f),
    "'z', which is not in the data": lambda f: bn.regress("y ~ z", f),
    "'nothing', which": lambda f: bn.regress("y ~ nothing(a)", f),
    "two columns called 'a'": lambda f: bn.regress("y ~ a", f.rename(columns={"b": "a"})),
    "'t' must hold real": lambda f: bn.regress("y ~ t", f.assign(t=1j)),
    "'g' holds labels": lambda f: bn.regress("g ~ a", f),
    "one response": lambda f: bn.regress("y + b ~ a", f),
    "'sigma' is needed": lambda f: bn.regress("y ~ sigma", f.assign(sigma=f.a)),
    "lag.*other rows": lambda f: bn.regress("y ~ lag(a)", f),
    "mean.*other rows": lambda f: bn.regress("y ~ I(a - a.mean())", f),
    "qcut.*other rows": lambda f: bn.regress("y ~ pd.qcut(a, 3)", f),
    "gives no label": lambda f: bn.regress("y ~ pd.cut(a, [0, 1, 9])", f),
    "no named levels": lambda f: bn.regress("y ~ hashed(g, levels=2)", f),
    "backticks": lambda f: bn.regress("y ~ log(a.b)", f.rename(columns={"a": "a.b"})),
    "negative in row": lambda f: bn.regress("y ~ a", f, weights="b"),
    "60 numbers": lambda f: bn.regress("y ~ a", f, weights=[1, 2]),
    "Pass weights=": lambda f: bn.regress("y ~ a", f, weights=f.w).update(f),
    "which has none": lambda f: bn.regress("y ~ a", f).update(f, weights="w"),
    "prior must be": lambda f: bn.regress("y ~ a", f, prior=3),
    "names 'z'": lambda f: bn.regress("y ~ a", f, bn.ConjugatePrior(sd={"z": 1}, sigma=1)),
    "improper": lambda f: bn.regress("y ~ a", f, "g").log_evidence,
    "level 's'": lambda f: bn.regress("y ~ g", f).predict(f.assign(g="s")),
    "level 3": lambda f: bn.regress("y ~ C(k)", f).predict({"k": 3}),
    "no column 'a'": lambda f: bn.regress("y ~ a", f).predict(f[["b"]]),
    "'a' is missing in row 1": lambda f: bn.regress("y ~ a", f).predict({"a": [0, None]}),
    "'a' must hold real": lambda f: bn.regress("y ~ a", f).predict({"a": "tall"}),
    "kind must be": lambda f: bn.regress("y ~ a", f).predict(f, kind="median"),
    "0.95": lambda f: bn.regress("y ~ a", f).summary(95),
    "not linear": lambda f: bn.regress("y ~ a + b", f).contrast("a * b"),
    "'z' is not linear": lambda f: bn.regress("y ~ a + b", f).contrast("z"),
    "no volume": lambda f: bn.regress("y ~ a", f).region(["a", "2 * a"]),
    "Row 0 alone": lambda f: bn.regress("y ~ g", f.assign(g=["x", *f.g[1:]])).loo(),
    "fit is exact": lambda f: bn.regress("y ~ a", f.assign(y=f.a)).loo(),
    "limit is 5,000": lambda f: bn.regress("y ~ C(a):C(b):C(c)", f),
    "'a:b' is too large": lambda f: bn.regress("y ~ a:b", f.assign(a=1e100, b=1e100)),
    "one plain label": lambda f: bn.regress("y ~ g", f.assign(g=[[1]] * 60)),
    "one finite number": lambda f: bn.regress("y ~ a", f).contrast([[1, [2]]]),
    "A point needs": lambda f: bn.regress("y ~ a", f).region(["a"]).level_at("x"),
    "finite mean": lambda f: bn.GPrior(sigma=1, mean="a"),
    "keep names '.*z": lambda f: bn.select_models("y ~ a", f, keep=["z"]),
    "model_prior must": lambda f: bn.compare_models([bn.regress("y ~ a", f, "g")], None, "flat"),
    "A claim needs": lambda f: bn.regress("y ~ a", f).probability(0.5),
    "formula comes first": lambda f: bn.regress(f, "y ~ a"),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_names_its_cause(cause):
    with pytest.raises(bn.InputError, match=cause):
        BAD[cause](simulated())


def test_predictions_keep_the_index_and_match_labels_by_value():
    fit = bn.regress("y ~ C(k)", simulated())
    table = fit.predict(pd.DataFrame({"k": [2, 2.0, "2"]}, index=list("xyz")))
    assert list(table.index) == list("xyz") and table["mean"].nunique() == 1
    assert fit.predict(simulated()[:0]).shape == (0, 4)


def test_names_stay_text():
    frame = simulated().rename(columns={"a": r"$\bad$", "g": "<b>"}).replace("p", r"$\worse$")
    formula = r"y ~ `$\bad$` + `<b>`"
    fit, models = bn.regress(formula, frame), bn.select_models(formula, frame)
    for shown in (fit, models, bn.compare_models([fit])):
        assert "<b>" not in shown._repr_html_()
    for figure in (fit.plot(), fit.plot("<b>"), models.plot()):
        assert figure._repr_png_()


WIDE = ["g + a", "0 + g", "g * a + C(k)", "a:g:C(k) + b", "C(g, contr.sum) + a", "poly(a, 2):g"]


@pytest.mark.parametrize("right", WIDE)
@single_threaded_blas()
def test_many_levels_equal_the_whole_matrix(right):
    frame = simulated(1500).assign(g=[f"g{i % 97:02}" for i in range(1500)])
    frame.loc[::50, "w"] = 0
    used = frame[frame.w > 0]
    X = np.asarray(formulaic.model_matrix(right, used))
    with pytest.warns(bn.Notice, match="weight of zero"):
        fit = bn.regress(f"y ~ {right}", frame, weights="w")
    peer = WLS(used.y, X, weights=used.w).fit(method="qr")
    np.testing.assert_allclose(fit.summary()[["lower", "upper"]][:-1], peer.conf_int(), atol=1e-9)
    band = peer.get_prediction(X, weights=used.w).summary_frame()
    np.testing.assert_allclose(fit.predict(used)["upper"], band.obs_ci_upper, atol=1e-9)
    pd.testing.assert_series_equal(fit.residuals().residual, peer.resid, check_names=False)


@settings(max_examples=20)
@given(st.integers(0, 7), st.integers(0, 7), st.integers(-140, 140), st.booleans())
def test_the_triangle_keeps_its_digits_by_either_route(shift, likeness, unit, weighted):
    rng = np.random.default_rng(shift)
    a, b, c = rng.normal(size=(3, 9000))
    rows = np.c_[np.ones(9000), a + 10.0**shift, a + b / 10.0**likeness, c * 10.0**unit]
    rows *= np.exp(c)[:, None] ** weighted
    exact = np.linalg.qr(rows, "r").diagonal()
    slack = 1e-11 + 1e-15 * 10.0 ** (shift + likeness)
    np.testing.assert_allclose(qr_r(rows).diagonal(), abs(exact), rtol=slack)


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    frame, tables = simulated(400_000), []
    for threads in "12":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        fit = bn.regress("y ~ a * g", frame, weights="w")
        tables.append(pd.concat([fit.summary(), fit.predict(frame)]))
    assert tables[0].equals(tables[1])


def test_rows_that_changed_behind_a_fit_are_refused(tmp_path):
    numbers = simulated()[["y", "a", "w"]].to_numpy(copy=True)
    frame, path = pd.DataFrame(numbers, columns=["y", "a", "w"], copy=False), tmp_path / "rows.csv"
    frame.to_csv(path, index=False)
    fits = [bn.regress("y ~ a", frame, weights="w"), bn.regress("y ~ a", path, stream=True)]
    before = [fit.loo().elpd for fit in fits]
    for other in (frame.assign(a=frame.a * 2), frame.assign(w=1.0)):
        with pytest.raises(bn.InputError, match="not the 60 that were fitted"):
            fits[0].loo(data=other)
    numbers[7, 1] += 0.01
    frame.to_csv(path, index=False)
    for fit, elpd in zip(fits, before, strict=True):
        with contextlib.suppress(bn.InputError):  # unless pandas made a copy
            assert fit.loo().elpd == elpd


def test_a_dict_in_a_formula_is_frozen():
    frame, doses = simulated(), {"p": 1.0, "q": 2.0, "r": 5.0}
    fit = bn.regress("y ~ I(g.map(doses))", frame)
    before, doses["r"] = fit.predict(frame), 50.0
    same(fit.predict(frame), before)


def test_regress_does_not_load_the_compiler():
    program = (
        "import sys, bayesnb as bn; bn.regress('y ~ x', {'x': [*range(9)], 'y': [1, 2, 4] * 3})"
        ".summary(); assert not {'numba', 'matplotlib', 'scipy.stats'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_columns_named_by_numbers_are_all_used():
    frame = simulated()[["y", "a", "b", "c"]]
    numbered, expected = frame.set_axis([*"y012"], axis=1), bn.regress("y ~ .", frame).summary()
    written = bn.select_models("y ~ .", numbered, keep=[*"012"]).formula()
    for formula in ["y ~ .", written, "y ~ `0` + I(`1` + 0) + `2`"]:
        np.testing.assert_allclose(bn.regress(formula, numbered).summary(), expected)


def test_an_expression_may_have_variables_of_its_own():
    formulas = ["y ~ I(a * a)", "y ~ I(a.map(lambda v: v * v))", "y ~ I([v * v for v in a])"]
    plain, *others = (bn.regress(formula, simulated()).summary() for formula in formulas)
    np.testing.assert_allclose(others, [plain, plain])


def test_draws_in_many_blocks_are_independent_and_ignore_the_threads(monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"])
    fit = bn.regress("y ~ x", frame)
    draws = fit.sample(150_000)
    assert draws["x"].is_unique
    assert np.allclose(draws.agg(["mean", "std"]).T, fit.summary()[["mean", "sd"]], atol=0.003)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert draws.equals(fit.sample(150_000))


def test_a_region_reads_a_table_of_draws_by_name():
    fit = bn.regress("y ~ a + b", simulated())
    inside = fit.region(["a", "Intercept"], 0.8).contains(fit.sample(4000))
    assert inside.mean() == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("spoilt", [False, True])
def test_a_wide_triangle_among_rows_of_zeros(spoilt):
    upper = np.triu(np.random.default_rng(0).normal(size=(200, 200))) + 20 * np.eye(200)
    upper[3] *= -1
    upper[150, 7] = spoilt
    rows = np.insert(upper, [1, 200], 0, axis=0)
    np.testing.assert_allclose(qr_r(rows), np.linalg.cholesky(rows.T @ rows).T, atol=1e-11)


@pytest.mark.parametrize("term", ["g", "C(g)", "C(`the g`, contr.sum)", "C(Q('the g'))"])
@pytest.mark.parametrize("levels", [["NA", "EU", "?"], ["Aa", "aa", "AA"], ["01", "1.10", "1.1"]])
def test_a_fit_reads_a_file_with_its_own_levels(tmp_path, term, levels):
    frame, path = simulated(), tmp_path / "rows.csv"
    frame["g"] = frame["the g"] = np.resize(levels, len(frame))
    frame.to_csv(path, index=False)
    formula = f"y ~ a + {term}"
    fit, glm = bn.regress(formula, frame), bn.glm(formula, frame, "gaussian", method="laplace")
    for model in (fit, glm, bn.select_models(formula, frame), bn.compare_models([fit])):
        same(model.predict(path), model.predict(frame))
    for model in (fit, glm):
        same(model.update(path).summary(), model.update(frame).summary())
        np.testing.assert_allclose(model.predict_draws(path), model.predict_draws(frame))
    np.testing.assert_allclose(fit.predictive(path).location, fit.predictive(frame).location)
    assert fit.loo(path).elpd == pytest.approx(fit.loo().elpd)


@pytest.mark.parametrize("fit", [bn.regress, partial(bn.glm, family="gaussian", method="laplace")])
@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
def test_a_fit_remembers_what_marks_a_gap(fit, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(60, 2)), columns=["x", "y"])
    rows.loc[[5, 45], "x"] = np.nan
    (marked := rows.fillna(-999))[30:].to_csv(path := tmp_path / "more.csv", index=False)
    first, clean = fit("y ~ x", marked[:30], missing_values=[-999]), fit("y ~ x", rows[:30])
    for more in (marked[30:], path):
        assert np.allclose(first.update(more).summary(), clean.update(rows[30:]).summary())
    for model in (first, first.update(path), clean.update(path, missing_values=-999)):
        with pytest.raises(bn.InputError, match="missing in row 5"):
            model.predict(marked)


def test_fits_whose_repeated_labels_hide_another_order_are_not_compared():
    rng = np.random.default_rng(0)
    one, two = (pd.DataFrame(rng.normal(size=(30, 3)), columns=[*"xzy"]) for _ in range(2))
    first = bn.regress("y ~ x", one).update(two)
    whole = pd.concat([one, two], ignore_index=True)
    expected = bn.compare_models([bn.regress(each, whole) for each in ("y ~ x", "y ~ z")]).table
    found = bn.compare_models([first, bn.regress("y ~ z", one).update(two)]).table
    assert np.allclose(found, expected)
    with pytest.raises(bn.InputError, match="different orders"):
        bn.compare_models([first, bn.regress("y ~ z", two).update(one)])
