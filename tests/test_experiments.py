"""Learning from experiments, and the classical methods, against identities and R's bnlearn 5.1."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayesnb as bn

SACHS_PARENTS = {
    "akt": "erk pka",
    "erk": "mek pka",
    "jnk": "pka pkc",
    "mek": "pka pkc raf",
    "p38": "pka pkc",
    "pip2": "pip3 plc",
    "pip3": "plc",
    "pka": "pkc",
    "raf": "pka pkc",
}
CHAIN = bn.DAG([("a", "b"), ("b", "c")])


def experiment(kind, size=600, gaps=0.0):
    """Rows from a → b → c, in a third of which b is set at random."""
    rng = np.random.default_rng(0)
    was_set, (a, u, v) = np.arange(size) % 3 == 0, rng.normal(size=(3, size))
    b = np.where(was_set, 2 * u, 1.5 * a + u)
    rows = pd.DataFrame({"a": a, "b": b, "c": b + v})
    for name in {"discrete": "abc", "mixed": "a", "continuous": ""}[kind]:
        rows[name] = np.where(rows[name] > 0, "high", "low")
    return rows.mask(rng.random(rows.shape) < gaps).assign(set=np.where(was_set, "b", None))


@pytest.mark.parametrize("nodes", ["auto", "conjugate"])
@pytest.mark.parametrize("gaps", [0, 0.05])
@pytest.mark.parametrize("kind", ["discrete", "continuous", "mixed"])
def test_an_experiment_orients_a_chain(kind, gaps, nodes):
    rows = experiment(kind, gaps=gaps)[["c", "set", "b", "a"]]
    net = bn.learn(rows, interventions="set", nodes=nodes)
    assert set(net.dag.arcs) == set(CHAIN.arcs) and not net.dag.unoriented
    arcs = bn.arc_probabilities(rows, interventions="set", nodes=nodes)
    assert min(arcs.loc[arc] for arc in CHAIN.arcs) > 0.95


@pytest.mark.parametrize("nodes", ["auto", "conjugate"])
@pytest.mark.parametrize("kind", ["discrete", "continuous"])
def test_a_set_value_teaches_its_children_and_not_its_own_family(kind, nodes):
    rows = experiment(kind)
    net, observed = bn.fit(CHAIN, rows, interventions="set", nodes=nodes), rows[rows["set"].isna()]
    for child, given, counted in [("b", "a", observed), ("c", "b", rows)]:
        evidence = {given: rows[given].iloc[1]}
        found, expected = (
            each.query(child, evidence) for each in (net, bn.fit(CHAIN, counted, nodes=nodes))
        )
        if kind == "continuous":
            found, expected = ([each.mean(), each.std()] for each in (found, expected))
        assert np.allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("kind", ["discrete", "mixed"])
def test_a_network_from_experiments_with_gaps_has_intervals_and_is_saved(kind, tmp_path):
    rows = experiment(kind)
    rows.loc[rows.index[:90:3], "a"] = None  # only in rows that set b
    net = bn.fit(CHAIN, rows, interventions="set", nodes="conjugate")
    net.save(tmp_path / "net.json")
    interval = bn.load(tmp_path / "net.json").interval("a")
    assert interval.equals(net.interval("a"))
    assert (interval["lower"] < 0.5).all() and (interval["upper"] > 0.5).all()


@pytest.mark.parametrize("score", ["bayes", "bic"])
def test_experiments_in_files_streams_clusters_and_frequencies(score, tmp_path):
    rows, path = experiment("discrete"), tmp_path / "rows.csv"
    rows.to_csv(path, index=False)
    counted = rows.value_counts(dropna=False).reset_index()
    listed = rows.assign(set=[["b"] if cell == "b" else [] for cell in rows["set"]])
    expected = bn.score(CHAIN, rows, interventions="set", score=score)
    assert expected != pytest.approx(bn.score(CHAIN, rows, score=score))
    for data, options in [
        (path, {}),
        (path, {"stream": True}),
        (dd.from_pandas(rows, 3), {}),
        (counted, {"weights": "count"}),
        (listed, {}),
    ]:
        found = bn.score(CHAIN, data, interventions="set", score=score, **options)
        assert found == pytest.approx(expected)


def test_experiments_orient_the_signalling_network_of_sachs():
    """The reagents are far from perfect interventions, so many arcs are false either way."""
    table = bn.datasets.load("proteins")
    levels, targets = table.iloc[:, :11].rename(columns=str.lower), table["target"].str.lower()
    consensus = {(p, child) for child, own in SACHS_PARENTS.items() for p in own.split()}

    def verdicts(dag):
        oriented = set(dag.arcs) - set(dag.unoriented)
        turned = {arc[::-1] for arc in consensus}
        false = set(dag.arcs) - consensus - turned
        return len(oriented & consensus), len(oriented & turned), len(false)

    blind = verdicts(bn.search(levels))
    informed = verdicts(bn.search(levels.assign(set=targets), interventions="set"))
    assert informed[0] >= 8 > blind[0], f"true, reversed and false arcs: {informed} and {blind}"


def test_bic_matches_bnlearn(shared):
    coronary = bn.read_table(shared / "networks/coronary.csv")
    arcs = [("Smoking", child) for child in ("P. Work", "Pressure", "M. Work", "Proteins")]
    arcs += [("P. Work", "M. Work"), ("Pressure", "M. Work")]
    arcs += [("M. Work", "Proteins"), ("M. Work", "Family")]
    assert bn.score(arcs, coronary, score="bic") == pytest.approx(-6721.01083364, abs=1e-7)
    assert bn.score(bn.search(coronary, score="bic"), coronary, score="bic") > -6721

    marks = bn.read_table(shared / "networks/marks.csv")
    arcs = [("MECH", "VECT"), ("MECH", "ALG"), ("VECT", "ALG"), ("ALG", "ANL")]
    dag = bn.DAG([*arcs, ("ALG", "STAT"), ("ANL", "STAT")])
    n, k = len(marks), np.array([len(own) + 1 for own in dag.parent_ids])
    unbiased = (n / 2 * np.log((n - k) / n) + k / 2).sum()  # bnlearn divides squares by n - k
    assert bn.score(dag, marks, score="bic") + unbiased == pytest.approx(-1731.40722881, abs=1e-7)
    assert bn.search(marks, score="bic").equivalent(dag)


def test_pc_matches_bnlearn(shared):
    found = bn.search(shared / "networks/coronary.csv", "pc")
    causes = ["Family", "P. Work", "Pressure", "Proteins", "Smoking"]
    expected = {(v, "M. Work") for v in causes} | {(v, "Smoking") for v in causes[1:4]}
    assert set(found.arcs) - set(found.unoriented) == expected
    assert [set(arc) for arc in found.unoriented] == [{"Pressure", "Proteins"}]

    found = bn.search(shared / "networks/marks.csv", "pc")
    links = [("ALG", v) for v in ("MECH", "VECT", "ANL", "STAT")]
    links += [("MECH", "VECT"), ("ANL", "STAT")]
    assert set(map(frozenset, found.arcs)) == set(map(frozenset, links))
    # bnlearn's directions vary with the columns' order. For STAT ALG ANL VECT MECH it gives none.
    assert set(found.unoriented) == set(found.arcs)


def test_pc_matches_bnlearn_on_gaussian_data():
    rng = np.random.default_rng(2)
    present = np.triu(rng.random((10, 10)) < 2 / 9, 1)
    slopes = present * rng.uniform(0.25, 1, present.shape) * rng.choice([-1, 1], present.shape)
    rows = pd.DataFrame(rng.normal(size=(1000, 10)) @ np.linalg.inv(np.eye(10) - slopes))
    found = bn.search(rows, "pc")
    marks = [*found.arcs, *(arc[::-1] for arc in found.unoriented)]
    expected = "47 49 48 19 59 07 03 06 29 28 30 60 89"  # parent and child
    assert {f"{a}{b}" for a, b in marks} == set(expected.split())


@pytest.mark.parametrize("seed", range(6))
def test_pc_ignores_the_order_of_the_columns_and_obeys_the_rules(seed):
    rows = bn.random_network(14, 3, seed=seed).sample(300, seed=seed)
    found, shuffled = bn.search(rows, "pc"), rows.sample(frac=1, axis=1, random_state=seed)
    again = bn.search(shuffled, "pc")
    assert (set(found.arcs), set(found.unoriented)) == (set(again.arcs), set(again.unoriented))

    order, (first, second, *_) = list(shuffled), found.arcs
    ruled = bn.search(rows, "pc", required=[first[::-1]], forbidden=[second])
    assert first[::-1] in ruled.arcs and second not in ruled.arcs
    assert all(order.index(a) < order.index(b) for a, b in bn.search(rows, "pc", order=order).arcs)


@pytest.mark.parametrize("kind", ["discrete", "continuous", "mixed"])
def test_bic_with_gaps_finds_the_chain(kind):
    rows = experiment(kind, gaps=0.1)
    assert set(bn.search(rows, score="bic", interventions="set").arcs) == set(CHAIN.arcs)


@pytest.mark.parametrize("kind", ["discrete", "continuous"])
def test_update_does_not_take_experiments_for_observations(kind, tmp_path):
    rows = experiment(kind)
    (column,) = rows.columns.drop(list("abc"))
    bn.fit(CHAIN, rows, interventions=column).save(tmp_path / "net.json")
    net = bn.load(tmp_path / "net.json")
    with pytest.raises(ValueError, match="set 'b'"):
        net.update(rows)
    observed = rows[rows[column] != "b"]
    after, plain = net.update(observed), net.update(observed[list("abc")])
    assert after.log_probability(rows).equals(plain.log_probability(rows))


def test_update_finds_the_column_of_interventions_as_fit_does():
    rows = experiment("discrete").rename(columns={"set": "7"})
    with pytest.raises(ValueError, match="set 'b'"):
        bn.fit(CHAIN, rows, interventions=7).update(rows)


def test_a_level_with_one_case_neither_cuts_nor_adds_links_in_pc():
    rng = np.random.default_rng(0)
    group = np.r_[rng.integers(2, size=199), 2]  # one case alone has no variance
    x = rng.normal(size=200) + 2 * group
    rows = pd.DataFrame({"group": group.astype(str), "x": x, "y": x + rng.normal(size=200)})
    found = bn.search(rows.assign(noise=rng.normal(size=200)), method="pc", alpha=0.01)
    assert set(map(frozenset, found.arcs)) == {frozenset("xy"), frozenset(["group", "x"])}


def test_two_tied_cases_of_a_rare_level_cut_no_link_in_pc():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=300)
    x = rng.normal(size=300) + 2 * group
    rows = pd.DataFrame({"g": group.astype(str), "x": x, "y": x / 2 + rng.normal(-3 * group)})
    rare = pd.DataFrame({"g": "rare", "x": [0, 0.5], "y": [1.2, 1.2]})
    assert len(bn.search(pd.concat([rows, rare]), method="pc").arcs) == 3
