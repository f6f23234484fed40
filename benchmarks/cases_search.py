"""Scores, structure search and arc probabilities of discrete networks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import Race, case, reference_network
from inputs import BDEU, SHAPES, random_network, rows_of

import bayesnb as bn

bdeu = partial(bn.score, **BDEU)


def network(name: str) -> Any:
    return random_network(name) if name in SHAPES else reference_network(name)


def titled(name: str, n: int, kind: str = "categorical") -> str:
    shown = f"{name} network" if name in SHAPES else name.upper()
    return f"{shown}, {n:,} rows" + ("" if kind == "categorical" else f" of {kind} columns")


def categorical(rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` as PyBNesian needs them: categories that are text."""
    if isinstance(rows.dtypes.iloc[0], pd.CategoricalDtype):
        return rows
    return rows.apply(lambda column: column.astype("category").cat.rename_categories(str))


def pybnesian_climb(rows: pd.DataFrame) -> list[tuple[str, str]]:
    import pybnesian

    start, score = pybnesian.DiscreteBN(list(rows.columns)), pybnesian.BDe(categorical(rows), 1)
    return pybnesian.GreedyHillClimbing().estimate(pybnesian.ArcOperatorSet(), score, start).arcs()


def pybnesian_scores(graphs: list[bn.DAG], rows: pd.DataFrame) -> list[float]:
    import pybnesian

    score = pybnesian.BDe(categorical(rows), 1)
    return [score.score(pybnesian.DiscreteBN(list(g.nodes), list(g.arcs))) for g in graphs]


def pybnesian_bootstrap(rows: pd.DataFrame) -> list[list[tuple[str, str]]]:
    """The graphs of 200 resampled tables, which is the number that bnlearn takes by default."""
    resampled = (rows.sample(frac=1, replace=True, random_state=seed) for seed in range(200))
    return [pybnesian_climb(each.reset_index(drop=True)) for each in resampled]


def no_lower(rows: pd.DataFrame) -> Callable[[Any, Any], None]:
    def check(ours: bn.DAG, arcs: Any) -> None:
        theirs = bdeu(bn.DAG(arcs, rows.columns), rows)
        assert bdeu(ours, rows) >= theirs - 1e-6

    return check


def greedy(name: str, n: int, kind: str = "categorical") -> Race:
    rows = rows_of(network(name), n, kind)
    peers = {"PyBNesian": lambda: pybnesian_climb(rows)}
    return Race(lambda: bn.search(rows, method="greedy", **BDEU), peers, no_lower(rows))


for row in [("alarm", 20_000), ("alarm", 200_000), ("hepar2", 20_000), ("andes", 20_000)]:
    case("core", f"greedy BDeu search, {titled(*row)}", target=10)(partial(greedy, *row))

for row in [
    ("insurance", 20_000),
    ("alarm", 1000),
    ("asia", 5000),
    ("asia", 5_000_000),
    ("child", 200_000, "text"),
    ("child", 200_000, "integer"),
    ("wide", 500),
    ("deep", 2000),
    ("dense", 20_000),
    ("many states", 20_000),
]:
    case("search", f"greedy BDeu search, {titled(*row)}", target=10)(partial(greedy, *row))


@case("search", "greedy BDeu search, ALARM, twenty samples of 50 rows", target=10)
def few_rows() -> Race:
    """Either search wins some of these samples by luck, so the check is on their total score."""
    samples = [reference_network("alarm").sample(50, seed=seed) for seed in range(20)]

    def check(ours: list[bn.DAG], theirs: Any) -> None:
        rivals = [bn.DAG(arcs, ours[0].nodes) for arcs in theirs]
        assert sum(map(bdeu, ours, samples)) >= sum(map(bdeu, rivals, samples))

    peers = {"PyBNesian": lambda: list(map(pybnesian_climb, samples))}
    return Race(
        lambda: [bn.search(rows, method="greedy", **BDEU) for rows in samples], peers, check
    )


def default_search(name: str, n: int) -> Race:
    net = network(name)
    rows = rows_of(net, n)

    def check(ours: bn.DAG, arcs: Any) -> None:
        assert net.dag.distance(ours) <= net.dag.distance(bn.DAG(arcs, rows.columns))

    peers = {"PyBNesian's greedy search": lambda: pybnesian_climb(rows)}
    return Race(lambda: bn.search(rows), peers, check)


for name in ("alarm", "insurance", "hepar2", "andes", "dense", "many states"):
    work = f"default search, ending nearer the true graph, {titled(name, 20_000)}"
    case("search", work, target=1)(partial(default_search, name, 20_000))

for row in [("alarm", 1000), ("hailfinder", 5000), ("deep", 2000)]:
    work = f"default search against a greedy one, {titled(*row)}"
    case("search", work, target=1)(partial(default_search, *row))


def learning(name: str, n: int, method: str) -> Race:
    import pybnesian

    rows, unseen = rows_of(network(name), n), network(name).sample(2000, seed=2)
    rows = rows.apply(lambda c: c.cat.rename_categories(c.cat.categories.astype(object)))

    model = BDEU if method == "greedy" else {}

    def theirs() -> Any:
        fitted = pybnesian.DiscreteBN(list(rows.columns), pybnesian_climb(rows))
        fitted.fit(rows)
        return fitted

    def predicts_no_worse(ours: Any, theirs: Any) -> None:
        rival = bn.fit(bn.DAG(theirs.arcs(), rows.columns), rows, **BDEU)
        assert ours.log_probability(unseen).mean() >= rival.log_probability(unseen).mean()

    return Race(lambda: bn.learn(rows, method, **model), {"PyBNesian": theirs}, predicts_no_worse)


work = f"learn by greedy search, {titled('alarm', 200_000)}"
case("search", work, target=10)(partial(learning, "alarm", 200_000, "greedy"))
work = f"learn by default against a greedy search, {titled('alarm', 50)}"
case("search", work, target=1)(partial(learning, "alarm", 50, "auto"))


@case("search", f"default search, {titled('wide', 2000)}")
def wide_search() -> Race:
    rows = rows_of(network("wide"), 2000)
    return Race(lambda: bn.search(rows))


def exact(columns: int, **rules: Any) -> Race:
    rows = rows_of(network("alarm"), 5000).iloc[:, :columns]
    return Race(lambda: bn.search(rows, method="exact", **rules, **BDEU))


case("search", "exact search, 16 columns of ALARM, 5,000 rows")(partial(exact, 16))
case("search", "exact search, 22 columns of ALARM, 5,000 rows, 3 parents at most")(
    partial(exact, 22, max_parents=3)
)


def k2(traced: bool) -> Race:
    import pyagrum

    net = reference_network("alarm")
    order = [net.dag.nodes[i] for i in net.dag.order]
    rows = rows_of(net, 20_000)[order]

    def theirs() -> list[tuple[str, str]]:
        learner = pyagrum.BNLearner(rows)
        learner.useScoreBDeu()
        learner.useK2(list(range(len(order))))
        return [(order[a], order[b]) for a, b in learner.learnDAG().arcs()]

    def check_trace(trace: pd.DataFrame, arcs: Any) -> None:
        last = trace[trace["chosen"]].groupby("child")["log_g"].last()
        assert last.sum() >= bdeu(bn.DAG(arcs, order), rows) - 1e-6

    if traced:
        return Race(lambda: bn.k2_trace(rows, order, **BDEU), {"pyAgrum": theirs}, check_trace)
    return Race(
        lambda: bn.search(rows, "k2", order=order, **BDEU), {"pyAgrum": theirs}, no_lower(rows)
    )


case("search", "K2 from the generating order, ALARM, 20,000 rows", 10)(partial(k2, False))
case("search", "K2 with every step listed, ALARM, 20,000 rows", 10)(partial(k2, True))


def same_scores(ours: Any, theirs: list[float]) -> None:
    assert np.allclose(ours, theirs, rtol=1e-11, atol=1e-4)


def score(name: str, n: int, kind: str = "categorical") -> Race:
    net = network(name)
    rows = rows_of(net, n, kind)
    peers = {"PyBNesian": lambda: pybnesian_scores([net.dag], rows)}
    return Race(lambda: bdeu(net.dag, rows), peers, same_scores)


for row in [
    ("alarm", 200_000),
    ("alarm", 50),
    ("asia", 5_000_000),
    ("wide", 20_000),
    ("many states", 200_000),
]:
    case("search", f"score of the generating graph, {titled(*row)}")(partial(score, *row))


@case("search", "compare 46 graphs, ALARM, 20,000 rows")
def compare() -> Race:
    net = reference_network("alarm")
    rows, arcs = rows_of(net, 20_000), net.dag.arcs
    graphs = [bn.DAG(arcs[:k] + arcs[k + 1 :], net.dag.nodes) for k in range(len(arcs))]
    peers = {"PyBNesian": lambda: pybnesian_scores(graphs, rows)}
    return Race(lambda: bn.compare_graphs(graphs, rows, **BDEU)["log_evidence"], peers, same_scores)


def arc_probabilities(columns: int, n: int) -> Race:
    net = reference_network("alarm")
    rows = rows_of(net, n).iloc[:, :columns]
    true = {frozenset(arc) for arc in net.dag.arcs}
    pairs = [(a, b) for a in rows for b in rows if a < b]

    def no_further_from_the_true_links(ours: pd.DataFrame, graphs: Any) -> None:
        links = [set(map(frozenset, arcs)) for arcs in graphs]
        theirs = [np.mean([frozenset(pair) in each for each in links]) for pair in pairs]
        found = [ours.loc[a, b] + ours.loc[b, a] for a, b in pairs]
        errors = (np.array([found, theirs]) - [frozenset(pair) in true for pair in pairs]) ** 2
        assert columns < len(net.dag.nodes) or errors[0].sum() <= errors[1].sum()

    peers = {"PyBNesian, bootstrapped": lambda: pybnesian_bootstrap(rows)}
    return Race(lambda: bn.arc_probabilities(rows), peers, no_further_from_the_true_links)


case("search", "exact arc probabilities, 12 columns of ALARM, 5,000 rows")(
    partial(arc_probabilities, 12, 5000)
)
for columns, n, work in [
    (16, 5000, "exact arc probabilities against a bootstrap, 16 columns of ALARM, 5,000 rows"),
    (37, 1000, "arc probabilities by a chain against a bootstrap, ALARM, 1,000 rows"),
]:
    case("search", work, target=1)(partial(arc_probabilities, columns, n))


@case("search", "draw 1,000 graphs against a bootstrap of 200, CHILD, 5,000 rows", target=1)
def drawing() -> Race:
    rows = rows_of(network("child"), 5000)

    def score_no_lower(ours: list[bn.DAG], graphs: Any) -> None:
        both = ours, [bn.DAG(arcs, rows.columns) for arcs in graphs]
        means = [bn.compare_graphs(each, rows, **BDEU)["log_evidence"].mean() for each in both]
        assert means[0] >= means[1]

    peers = {"PyBNesian, bootstrapped": lambda: pybnesian_bootstrap(rows)}
    return Race(lambda: bn.draw_graphs(rows, **BDEU), peers, score_no_lower)


@case("search", "average 200 networks and use the average, CHILD, 500 rows")
def averaging() -> Race:
    rows = rows_of(network("child"), 500)

    def ours() -> Any:
        average = bn.average_networks(rows)
        return (
            average.query("Disease", {"Grunting": "yes"}),
            average.predict_proba("Disease", rows),
            average.log_probability(rows),
            average.probability_of(lambda dag: "Disease" in dag.parents("Age")),
        )

    return Race(ours)


@case("search", "greedy BDeu search, 30 random nodes of 3 states, 300,000 rows", target=10)
def long_data() -> Race:
    rows = rows_of(bn.random_network(30, parents=3, states=3), 300_000)
    peers = {"PyBNesian": lambda: pybnesian_climb(rows)}
    return Race(lambda: bn.search(rows, method="greedy", **BDEU), peers, no_lower(rows))


def dense_gaussian(size: int, degree: int, n: int) -> Race:
    import flopsearch

    rng, shape = np.random.default_rng(1), (size, size)
    present = np.triu(rng.random(shape) < degree / (size - 1), 1)
    slopes = present * rng.uniform(0.25, 1, shape) * rng.choice([-1, 1], shape)
    x = pd.DataFrame(rng.normal(size=(n, size)) @ np.linalg.inv(np.eye(size) - slopes))
    rows = ((x - x.mean()) / x.std()).sample(frac=1, axis=1, random_state=1)
    true = set(map(frozenset, np.argwhere(present).tolist()))

    def as_few_wrong_links(ours: bn.DAG, marks: Any) -> None:
        theirs = rows.columns.to_numpy()[np.argwhere(np.array(marks))].tolist()
        wrong = [len(true ^ set(map(frozenset, arcs))) for arcs in (ours.arcs, theirs)]
        assert wrong[0] <= wrong[1] + 2

    values = np.ascontiguousarray(rows)
    peers = {"FLOP, 20 restarts": lambda: flopsearch.flop(values, 2.0, restarts=20)}
    return Race(lambda: bn.search(rows), peers, as_few_wrong_links)


for size, degree in [(50, 4), (100, 8)]:
    work = f"default search, {size} Gaussian nodes of average degree {degree}, 1,000 rows"
    case("search", work)(partial(dense_gaussian, size, degree, 1000))


@case("search", "the PC algorithm, ALARM, 5,000 rows")
def independence_tests() -> Race:
    rows = rows_of(network("alarm"), 5000)
    return Race(lambda: bn.search(rows, method="pc"))
