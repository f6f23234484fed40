"""On a real cluster of two processes, and from streamed files, results equal those in memory."""

import os
from functools import partial
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayesnb as bn
from bayesnb.engine.base.errors import InputError
from bayesnb.engine.data import partitions
from bayesnb.engine.io import read as reading
from bayesnb.engine.io import sources
from bayesnb.engine.io.sources import Remote, as_source
from bayesnb.engine.missing import rows as incomplete_rows
from bayesnb.engine.structure import bde_terms as set_terms

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

N, CUTS = 3000, [0, 900, 900, 2000, 3000]  # the second partition is empty


def simulated():
    """A → C ← B, C → D, and three measurements. Only the last rows have A = "a0" or D = 7."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 2, (2, N))
    c = rng.random(N) < 0.1 + 0.4 * a + 0.4 * b
    x = rng.normal(size=N) + 2 * c
    y = 1 + 0.8 * x + a + rng.normal(size=N)
    table = pd.DataFrame(
        {
            "A": np.array(["a1", "a2"])[a],
            "B": pd.Categorical.from_codes(b, ["low", "high", "unused"]),
            "C": c.astype(int),
            "D": np.where(rng.random(N) < 0.8, c, 1 - c),
            "x": x,
            "y": y,
            "z": y - x + rng.normal(size=N),
        }
    )
    table.loc[N - 20 :, "A"], table.loc[N - 1, "D"] = "a0", 7
    return table


TABLE = simulated()
GAPPY = TABLE.mask(np.random.default_rng(1).random(TABLE.shape) < 0.05)
DISCRETE, GAUSSIAN = ["A", "B", "C", "D"], ["x", "y", "z"]
DAG = bn.DAG([("A", "C"), ("B", "C"), ("C", "D")])
MIXED = bn.DAG([*DAG.arcs, ("C", "x"), ("x", "y"), ("A", "y")])


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, dashboard_address=None, silence_logs=50
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def pieces(table):
    return [table[a:b] for a, b in zip(CUTS, CUTS[1:], strict=False)]


def on_cluster(table):
    return dd.from_map(pd.DataFrame.copy, pieces(table), meta=table[:0], enforce_metadata=False)


@pytest.fixture(params=["cluster", "folder"])
def spread(request, tmp_path, monkeypatch):
    """Puts a table out of memory's reach: on the cluster, or in a folder too large to keep."""
    if request.param == "cluster":
        request.getfixturevalue("client")
        return on_cluster
    monkeypatch.setattr(reading, "HELD_CELLS", 100)
    monkeypatch.setattr(sources, "KEPT_BYTES", 100)

    def in_folder(table):
        for k, piece in enumerate(pieces(table)):
            piece.to_parquet(tmp_path / f"part.{k}.parquet", index=False)
        return tmp_path

    return in_folder


@pytest.fixture
def passes(monkeypatch):
    """Grows by one for each pass over data that is not in memory."""
    made = []
    ways = (partitions.Distributed, "reduce"), (partitions.Streamed, "reduce"), (reading, "_survey")
    for owner, name in ways:
        one_pass = getattr(owner, name)

        def counted(*arguments, one_pass=one_pass):
            made.append(one_pass)
            return one_pass(*arguments)

        monkeypatch.setattr(owner, name, counted)
    return made


def assert_same_network(found, expected, rtol=1e-9):
    assert set(found.dag.arcs) == set(expected.dag.arcs) and found.variables == expected.variables
    for node, states in zip(found.variables.names, found.variables.states, strict=True):
        tables = [
            net.counts(node) if states else net.coefficients(node) for net in (found, expected)
        ]
        assert_frame_equal(*tables, rtol=rtol, atol=rtol)


def test_kinds_states_and_gaps(spread):
    table = GAPPY.assign(n=np.minimum(np.arange(N) // 299, 10))  # its eleventh value comes last
    there, here = as_source(spread(table)), as_source(table)
    assert isinstance(there, Remote) and there.variables == here.variables
    assert here.variables.states[0] == ("a0", "a1", "a2") and here.variables.states[-1] is None
    assert there.total == N and list(there.gaps) == list(here.gaps)


def test_categories_that_dask_does_not_know(client):
    there = as_source(on_cluster(TABLE[["A"]]).astype("category"))
    assert there.variables == as_source(TABLE[["A"]].astype("category")).variables


def test_the_work_is_done_by_both_workers(client):
    source = as_source(dd.from_pandas(TABLE[DISCRETE], npartitions=20))
    assert len(source.reduce(lambda part: {os.getpid()}, set.union) - {os.getpid()}) == 2
    order = source.reduce(lambda part: list(part.columns[2]), add)
    assert order == list(TABLE["C"])


def test_fit_and_score(spread, passes):
    data = spread(TABLE)
    assert_same_network(bn.fit(DAG, data, nodes="conjugate"), bn.fit(DAG, TABLE, nodes="conjugate"))
    assert len(passes) == 2 + isinstance(data, Path)  # the summary, the counts, and a file's text
    assert_same_network(
        bn.fit(MIXED, data, nodes="conjugate"), bn.fit(MIXED, TABLE, nodes="conjugate")
    )
    for dag in (DAG, MIXED):
        assert bn.score(dag, data, nodes="conjugate") == pytest.approx(
            bn.score(dag, TABLE, nodes="conjugate"), rel=1e-11
        )


def test_weights_and_update(spread):
    table = TABLE[DISCRETE].assign(w=np.arange(N) % 4)
    assert_same_network(
        *(bn.fit(DAG, data, weights="w", nodes="conjugate") for data in (spread(table), table))
    )
    first = bn.fit(DAG, TABLE[:100], nodes="conjugate")
    assert_same_network(first.update(spread(TABLE)), first.update(TABLE))


@pytest.mark.parametrize("columns", [DISCRETE, GAUSSIAN, DISCRETE + GAUSSIAN], ids="".join)
def test_learn(spread, passes, columns):
    found = bn.learn(spread(TABLE[columns]), nodes="conjugate")
    assert_same_network(found, bn.learn(TABLE[columns], nodes="conjugate"))
    assert found.dag.arcs and len(passes) <= 12


def test_learn_with_gaps(spread, passes):
    found = bn.learn(spread(GAPPY[DISCRETE]), nodes="conjugate")
    assert_same_network(found, bn.learn(GAPPY[DISCRETE], nodes="conjugate"), rtol=1e-6)
    assert len(passes) <= 8


@pytest.fixture
def all_distinct(monkeypatch):
    """As if the distinct rows were too many to bring home, so that every step is a pass."""
    monkeypatch.setattr(set_terms, "GATHERED_CELLS", 0)
    monkeypatch.setattr(incomplete_rows, "GATHERED_CELLS", 0)


def test_a_search_counts_in_batches(spread, passes, all_distinct):
    assert_same_network(
        bn.learn(spread(TABLE[DISCRETE]), nodes="conjugate"),
        bn.learn(TABLE[DISCRETE], nodes="conjugate"),
    )
    assert len(passes) <= 10


def assert_close_networks(found, expected):
    """Point estimates are equal. Spreads come from drawing the gaps, so they are only close."""
    assert set(found.dag.arcs) == set(expected.dag.arcs)
    rows = TABLE[-50:]
    np.testing.assert_allclose(found.log_probability(rows), expected.log_probability(rows), 1e-4)


def test_em_takes_a_pass_an_iteration(spread, passes, all_distinct):
    found = bn.fit(DAG, spread(GAPPY), nodes="conjugate")
    assert len(passes) <= found.posterior.report.iterations + 4 + 8
    here = bn.fit(DAG, GAPPY, nodes="conjugate")
    assert_close_networks(found, here)
    for remote, local in zip(found.posterior.draw(2000), here.posterior.draw(2000), strict=True):
        assert 0.85 < (remote.std(axis=0) / local.std(axis=0)).mean() < 1.15


def test_structural_em_in_passes(spread, passes, all_distinct):
    assert (
        bn.search(spread(GAPPY[DISCRETE]), nodes="conjugate").arcs
        == bn.search(GAPPY[DISCRETE], nodes="conjugate").arcs
    )
    assert len(passes) <= 40


def test_mixed_with_gaps(spread, passes):
    there, here = (
        bn.fit(MIXED, spread(GAPPY), nodes="conjugate"),
        bn.fit(MIXED, GAPPY, nodes="conjugate"),
    )
    assert_close_networks(there, here)
    found, expected = there.coefficients("x"), here.coefficients("x")
    assert (abs(found - expected).max(axis=1) < 0.25 * expected["sd"]).all()


def test_learn_mixed_with_gaps(spread, passes):
    assert_close_networks(
        bn.learn(spread(GAPPY), nodes="conjugate"), bn.learn(GAPPY, nodes="conjugate")
    )


@pytest.mark.filterwarnings("ignore:.*rows are left out")
def test_regress_and_select_models(spread, passes):
    data, formula = spread(GAPPY), "y ~ scale(x) + A + C(D)"
    assert_frame_equal(*(bn.regress(formula, d).summary() for d in (data, GAPPY)), rtol=1e-9)
    assert len(passes) <= 4  # spelling, the mean of x, the levels, the QR factor
    there, here = (bn.select_models("z ~ x + y + A + D", d).inclusion for d in (data, GAPPY))
    pd.testing.assert_series_equal(there, here, rtol=1e-8)


def test_laplace(spread, passes):
    fit = partial(bn.glm, "C ~ x + A", family="binomial", method="laplace")
    there, here = fit(spread(TABLE)), fit(TABLE)
    assert_frame_equal(there.summary(), here.summary(), rtol=1e-6)
    assert there.log_evidence == pytest.approx(here.log_evidence, rel=1e-9)
    assert len(passes) <= 15


@pytest.mark.parametrize("dag", [DAG, MIXED], ids=["discrete", "mixed"])
def test_predict_proba(spread, dag):
    net, data = bn.fit(dag, TABLE, nodes="conjugate"), spread(GAPPY)
    found = net.predict_proba("C", data)
    if isinstance(data, dd.DataFrame):
        assert found.npartitions == data.npartitions
        found = found.compute()
    assert_frame_equal(found, net.predict_proba("C", GAPPY), rtol=1e-12)


def test_predictions_of_numbered_states_go_to_parquet(tmp_path):
    net = bn.fit(DAG, TABLE, nodes="conjugate")
    net.predict_proba("C", dd.from_pandas(TABLE, npartitions=2)).to_parquet(tmp_path)
    expected = net.predict_proba("C", TABLE).rename(columns=str)
    assert_frame_equal(pd.read_parquet(tmp_path), expected, check_names=False)


def test_a_fault_in_a_late_partition_is_named(spread):
    table = TABLE.assign(x=TABLE["x"].mask(TABLE.index == 2500, np.inf))
    with pytest.raises(InputError, match="'x' is infinite in row 2500"):
        bn.fit(MIXED, spread(table), nodes="conjugate")


def test_a_streamed_file_is_kept_once_coded(tmp_path, monkeypatch, passes):
    monkeypatch.setattr(reading, "HELD_CELLS", 100)
    TABLE.to_parquet(tmp_path / "table.parquet")
    assert_same_network(
        bn.learn(tmp_path / "table.parquet", nodes="conjugate"), bn.learn(TABLE, nodes="conjugate")
    )
    assert len(passes) == 3  # the text, the summary and the codes


def dies_once(marker, frame):
    """Ends the worker process that first meets the last partition."""
    if len(frame) and frame.index[-1] == N - 1 and not marker.exists():
        marker.touch()
        os._exit(1)
    return frame


def test_a_worker_is_lost_in_a_pass(client, tmp_path):
    data = on_cluster(TABLE).map_partitions(partial(dies_once, tmp_path / "died"), meta=TABLE[:0])
    assert_frame_equal(*(bn.regress("y ~ x + A", d).summary() for d in (data, TABLE)), rtol=1e-9)
    assert (tmp_path / "died").exists()


def test_a_worker_is_lost_with_the_parts_that_it_holds(client, passes, monkeypatch):
    client.wait_for_workers(2)
    reduce, lost = partitions.Distributed.reduce, []

    def losing(self, statistic, merge):
        if len(passes) == 2 and not lost:  # the census and one pass of the search are done
            lost.append(max(client.has_what().items(), key=lambda item: len(item[1]))[0])
            client.run(lambda: os._exit(1), workers=lost, on_error="ignore")
        return reduce(self, statistic, merge)

    monkeypatch.setattr(partitions.Distributed, "reduce", losing)
    assert_same_network(
        bn.learn(on_cluster(TABLE[DISCRETE]), nodes="conjugate"),
        bn.learn(TABLE[DISCRETE], nodes="conjugate"),
    )
    assert lost and lost[0] not in client.scheduler_info()["workers"]


def test_a_file_that_is_held_is_parsed_once(tmp_path, monkeypatch):
    path, loads, load = tmp_path / "table.csv", [], reading._load
    pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [0, 1, 0, 1, 1], "z": 1}).to_csv(path, index=False)
    monkeypatch.setattr(reading, "_load", lambda *args: loads.append(args[1]) or load(*args))
    bn.glm("y ~ x", path, method="laplace").update(path)
    assert loads == [("x", "y")] * 2
