"""The way in: reading files, and fits that start from a file or from columns of any type.

The peers of `read_table` parse and do no more. They check no spelling, letter case, leading zero or
decimal mark, and pandas does not count the cells of a short row.
"""

import atexit
import shutil
import tempfile
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Race, case, reference_network
from inputs import BDEU, in_pyagrum, random_network, rows_of

import bayesnb as bn

WORDS = ["low", "medium", "high", "very high", "unknown"]
COLUMNS = {
    "measurements": lambda rng, n: rng.normal(size=n).round(4),
    "labels": lambda rng, n: pd.Categorical.from_codes(rng.integers(0, 5, n), WORDS).astype(str),
    "integers": lambda rng, n: rng.integers(0, 10 ** rng.integers(1, 6), n),
    "names": lambda rng, n: [f"Person {k}" for k in rng.integers(0, 10**9, n)],
}


def saved(table: pd.DataFrame, suffix: str, **options: str) -> str:
    """The path of a temporary file that holds `table`."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    path = str(Path(folder, f"table.{suffix}"))
    write = {"parquet": table.to_parquet, "xlsx": table.to_excel}.get(suffix, table.to_csv)
    write(path, index=False, **options)
    return path


def read(suffix: str, rows: int, columns: int, kind: str, **options: str) -> Race:
    import polars as pl
    import pyarrow.parquet as pq

    rng, kinds = np.random.default_rng(0), list(COLUMNS)[:3] if kind == "mixed" else [kind]
    table = {f"c{j}": COLUMNS[kinds[j % len(kinds)]](rng, rows) for j in range(columns)}
    path = saved(pd.DataFrame(table), suffix, **options)
    if suffix == "parquet":
        peers = {
            "Arrow": lambda: pq.ParquetFile(path).read().to_pandas(),
            "Polars": lambda: pl.read_parquet(path).to_pandas(),
        }
    elif suffix == "xlsx":
        peers = {
            "pandas": lambda: pd.read_excel(path, engine="calamine"),
            "Polars": lambda: pl.read_excel(path).to_pandas(),
        }
    else:
        dialect = {"separator": ";", "decimal_comma": True} if options else {}
        peers = {
            "pandas": lambda: pd.read_csv(path, **options),
            "Polars": lambda: pl.read_csv(path, **dialect).to_pandas(),
        }
    return Race(lambda: bn.read_table(path), peers, check=pd.testing.assert_frame_equal)


FORMATS = {"csv": "CSV", "csv.gz": "gzipped CSV", "parquet": "Parquet", "xlsx": "Excel"}
for suffix, rows, columns, kind in [
    ("csv", 50, 8, "mixed"),
    ("csv", 500_000, 12, "measurements"),
    ("csv", 500_000, 12, "integers"),
    ("csv", 500_000, 12, "labels"),
    ("csv", 500_000, 2, "names"),
    ("csv", 1000, 500, "mixed"),
    ("csv.gz", 100_000, 12, "mixed"),
    ("parquet", 50, 8, "mixed"),
    ("parquet", 2_000_000, 12, "measurements"),
    ("parquet", 500_000, 12, "labels"),
    ("parquet", 500_000, 2, "names"),
    ("parquet", 1000, 500, "mixed"),
    ("xlsx", 50, 8, "mixed"),
    ("xlsx", 10_000, 12, "mixed"),
]:
    work = f"read_table, {FORMATS[suffix]}, {rows:,} × {columns}, {kind} (the peers only parse)"
    case("data", work, target=1)(partial(read, suffix, rows, columns, kind))
case("data", "read_table, CSV, 200,000 × 12, decimal commas (the peers only parse)", target=1)(
    partial(read, "csv", 200_000, 12, "measurements", sep=";", decimal=",")
)


@case("data", "datasets.load (the peer only reads the file)", target=1)
def bundled() -> Race:
    assert "penguins" in bn.datasets.catalogue().index
    path = files("bayesnb") / "data" / "penguins.csv"
    same = partial(pd.testing.assert_frame_equal, check_dtype=False, check_categorical=False)
    return Race(lambda: bn.datasets.load("penguins"), {"pandas": lambda: pd.read_csv(path)}, same)


def fit_from(network: str, rows: int, form: str) -> Race:
    """pyAgrum's fit, from a file or a DataFrame."""
    import pyagrum as gum

    net = reference_network("alarm") if network == "ALARM" else random_network(network)
    data = rows_of(net, rows, "text" if form == "a CSV file" else form.split()[0])
    data = saved(data, "csv") if form == "a CSV file" else data
    node = max(net.dag.nodes, key=lambda node: len(net.dag.parents(node)) == 2)

    def with_pyagrum():
        learner, dag = gum.BNLearner(data), gum.DAG()
        learner.useBDeuPrior(1)
        dag.addNodes(len(net.dag.nodes))
        for arc in net.dag.arcs:
            dag.addArc(*map(learner.idFromName, arc))
        return learner.learnParameters(dag, False)

    def same_table(ours, theirs):
        tables = ours.cpt(node).to_numpy(), theirs.cpt(node).toarray()
        np.testing.assert_allclose(*(np.sort(table, None) for table in tables), atol=1e-9)

    return Race(lambda: bn.fit(net.dag, data, **BDEU), {"pyAgrum": with_pyagrum}, check=same_table)


for network, rows, form in [
    ("ALARM", 200_000, "a CSV file"),
    ("ALARM", 200_000, "text columns"),
    ("ALARM", 200_000, "integer columns"),
    ("deep", 50, "a CSV file"),
    ("deep", 50, "text columns"),
    ("wide", 1000, "a CSV file"),
    ("wide", 1000, "integer columns"),
]:
    name = network if network == "ALARM" else f"a {network} network"
    case("data", f"fit, {name}, {rows:,} rows, from {form}")(partial(fit_from, network, rows, form))


def chain_from(form: str) -> Race:
    """A → B → C → D on five million rows. Polars counts the rows, and makes no network of them."""
    import polars as pl

    rng, words = np.random.default_rng(0), np.arange(5) if form == "integer columns" else WORDS
    codes = rng.integers(0, 5, (4, 5_000_000), np.int8)
    columns = (pd.Categorical.from_codes(each, words) for each in codes)
    data = table = pd.DataFrame(dict(zip("ABCD", columns, strict=True)))
    options, scan = {"stream": True} if "streamed" in form else {}, lambda: pl.from_pandas(data)
    if form in ("text columns", "integer columns"):
        data = table.astype(str if form == "text columns" else "int64")
    elif form == "Polars text":
        data = pl.from_pandas(table.astype(str))
        scan = data.lazy
    elif form == "streamed CSV":
        pl.from_pandas(table).write_csv(data := saved(table[:0], "csv"))
        scan = partial(pl.scan_csv, data)
    elif "Parquet" in form:
        data = saved(table, "parquet")
        scan = partial(pl.scan_parquet, data)
    dag = bn.DAG([("A", "B"), ("B", "C"), ("C", "D")])

    def same_counts(ours, theirs):
        counts = theirs.group_by("C", "D").agg(pl.sum("len"))["len"].sort().to_numpy()
        np.testing.assert_allclose(np.sort(ours.counts("D").to_numpy(), None), counts + 1 / 25)

    peers = {"Polars": lambda: scan().lazy().group_by(*"ABCD").len().collect()}
    return Race(lambda: bn.fit(dag, data, **BDEU, **options), peers, check=same_counts)


for form in (
    *("categorical columns", "text columns", "integer columns", "Polars text"),
    *("Parquet", "streamed Parquet", "streamed CSV"),
):
    work = f"fit, 5 million rows × 4, from {form} (the peer only counts)"
    case("data", work, target=1)(partial(chain_from, form))


@case("data", "fit, ALARM, a million rows in 8 Dask partitions (the peer only counts)", target=1)
def fit_on_dask() -> Race:
    import dask
    import dask.dataframe as dd

    alarm = reference_network("alarm")
    spread = dd.from_pandas(rows_of(alarm, 1_000_000), npartitions=8)
    families = {node: [*alarm.dag.parents(node), node] for node in alarm.dag.nodes}

    def with_dask():
        sizes = {k: spread.groupby(each, observed=True).size() for k, each in families.items()}
        return dask.compute(sizes)[0]

    def same_counts(ours, theirs):
        counts = ours.counts("BP").to_numpy()
        sizes = theirs["BP"].groupby(level=families["BP"], observed=False).sum()
        np.testing.assert_allclose(np.sort(counts, None), np.sort(sizes) + 1 / counts.size)

    return Race(lambda: bn.fit(alarm.dag, spread, **BDEU), {"Dask": with_dask}, check=same_counts)


def one_row(kind: str) -> Race:
    import pyagrum as gum

    alarm = reference_network("alarm")
    row, engine = rows_of(alarm, 1, kind).drop(columns="BP"), gum.LazyPropagation(in_pyagrum(alarm))

    def with_pyagrum():
        engine.setEvidence(row.iloc[0].to_dict())
        return engine.posterior("BP").toarray()

    def same_answer(ours, theirs):
        np.testing.assert_allclose(ours.to_numpy()[0], theirs, atol=1e-9)

    return Race(lambda: alarm.predict_proba("BP", row), {"pyAgrum": with_pyagrum}, same_answer)


for kind in ("categorical", "text"):
    case("data", f"predict_proba, ALARM, one row of {kind} columns")(partial(one_row, kind))
