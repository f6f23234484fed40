"""Where features meet: a random network, source of rows and set of options, and every method.

Each seed draws one `World`. Every public method of its network is held to brute force or to an
identity. `BAYESNB_COMBINATIONS=300` draws more worlds.
"""

import inspect
import itertools
import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import rel_entr

import bayesnb as bn

SEEDS = range(int(os.environ.get("BAYESNB_COMBINATIONS", 18)))
SOURCES = ["pandas", "csv", "parquet", "polars", "stream", "dask", "marked", "arrow"]
STATES = {"flag": [False, True], "colour": ["blue", "green", "red"], "rating": [1, 2, 3, 4]}
NODES = {
    "flag": ["logistic"],
    "colour": ["logistic"],
    "rating": ["ordinal"],
    "level": ["linear", "histogram"],
    "cost": ["histogram"],
    "visits": ["linear", "histogram"],
}
ROWS = 400


# Drawing a world


def draw_rows(rng, kinds, arcs, was_set):
    """Rows in which each variable is a noisy sum of its parents, except where it `was_set`."""
    scores, columns = {}, {}
    for name, kind in kinds.items():
        z = sum(
            rng.uniform(0.6, 1.2) * rng.choice([-1, 1]) * scores[a] for a, b in arcs if b == name
        )
        z = z * (was_set != name) + rng.normal(size=ROWS)
        z = values = z / z.std()
        if kind in STATES:
            size = len(STATES[kind])
            codes = (stats.norm.cdf(z) * size).astype(int).clip(0, size - 1)
            z, values = stats.zscore(codes), np.array(STATES[kind])[codes]
        elif kind == "cost":
            values = np.exp(z / 2)
        elif kind == "visits":
            values = rng.poisson(np.exp(2 + z / 3))
        scores[name], columns[name] = z, values
    return pd.DataFrame(columns)


def nullable(rows):
    """`rows`, in which truth values and whole numbers keep their type when some go missing."""
    types = {"b": "boolean", "i": "Int64"}
    return rows.astype({k: types[v.kind] for k, v in rows.dtypes.items() if v.kind in types})


def draw_model(rng, kinds, experiment):
    """The options that `fit` shares with `learn`."""
    discrete = all(kind in STATES for kind in kinds.values())
    chosen = {name: str(rng.choice(NODES[kinds[name]])) for name in kinds if rng.random() < 0.7}
    models = [{}, {"nodes": chosen}, {"nodes": "conjugate"}, {"precision": rng.uniform(0.5, 20)}]
    options = {**models[rng.integers(4)], "seed": int(rng.integers(100))}
    if discrete and options.get("nodes") != chosen:
        options["missing"] = str(rng.choice(["em", "gibbs"] + ["bc"] * (not experiment)))
    return options


def is_conjugate(options):
    stated = "precision" in options or options.get("missing") == "bc"
    return stated or options.get("nodes") == "conjugate"


def draw_search(rng, names, arcs, model, gaps):
    """The options that only `learn` takes."""
    offered = {
        "method": str(rng.choice(["greedy", "k2", "exact"])),
        "order": names,
        "max_parents": int(rng.integers(1, 3)),
        "required": arcs[:1],
        "forbidden": arcs[1:2],
        "graph_prior": [0.3, "uniform", "sparse"][rng.integers(3)],
    }
    chosen = {name: value for name, value in offered.items() if rng.random() < 0.4}
    if rng.random() < 0.2 and model.get("missing") != "bc" and "order" not in chosen:
        chosen["score"] = "bic"
    elif rng.random() < 0.3 and not gaps and "interventions" not in model:
        chosen = {"method": "pc"}
    return chosen | {"columns": names}


def as_source(frame, kind, path):
    """`frame` as this kind of source, and the options for reading it."""
    if kind in ("csv", "stream"):
        frame.to_csv(path.with_suffix(".csv"), index=False, sep=";")
        flags = [name for name in frame if name.startswith("flag")]
        return path.with_suffix(".csv"), {"sep": ";", "booleans": flags, "stream": kind == "stream"}
    if kind == "parquet":
        frame.to_parquet(path.with_suffix(".parquet"), index=False, row_group_size=150)
        return path.with_suffix(".parquet"), {}
    if kind in ("marked", "arrow"):  # a missing colour is written "?", and a missing level -99
        marks = {name: "?" for name in frame.select_dtypes(["str", "object"]) if "colour" in name}
        marks |= {name: -99 for name in frame if name.startswith(("level", "cost"))}
        frame = frame.fillna(marks)
        if kind == "arrow":
            frame = frame.convert_dtypes(dtype_backend="pyarrow")
        return frame, {"missing_values": ["?", -99]}
    if kind == "polars":
        return pytest.importorskip("polars").from_pandas(frame), {}
    if kind == "dask":
        return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3), {}
    return frame, {}


@dataclass
class World:
    """The `rows` of some variables, the `source` that they come from, and what is asked of them."""

    rng: np.random.Generator
    kinds: dict
    rows: pd.DataFrame
    source: str
    dag: bn.DAG | None  # None if it is to be learned
    model: dict
    search: dict
    folder: Path

    @classmethod
    def draw(cls, seed, folder):
        rng = np.random.default_rng(seed)
        gaps, weighted, experiment, learned = rng.random(4) < [0.5, 0.4, 0.3, 0.5]
        real = list(rng.choice(["level", "cost", "visits"], rng.choice([0, 0, 1, 1, 2])))
        drawn = [*rng.choice(list(STATES), 4 - len(real)), *real]
        kinds = {f"{kind}{i}": str(kind) for i, kind in enumerate(drawn)}
        model = draw_model(rng, kinds, experiment)
        if not is_conjugate(model):  # only then may a discrete variable have a continuous parent
            kinds = {str(name): kinds[name] for name in rng.permutation(list(kinds))}
        names = list(kinds)
        arcs = [arc for arc in itertools.combinations(names, 2) if rng.random() < 0.55]
        was_set = np.where(experiment & (rng.random(ROWS) < 0.3), rng.choice(names), "")
        rows = draw_rows(rng, kinds, arcs, was_set)
        if gaps:
            rows = nullable(rows)
            rows = rows.mask((rng.random(rows.shape) < 0.08) & (was_set == "")[:, None])
        if weighted:
            rows["cases"], model["weights"] = rng.integers(1, 4, ROWS), "cases"
        if experiment:
            rows["set"], model["interventions"] = pd.Series(was_set).replace("", None), "set"
        rows["noise"] = rng.normal(size=ROWS)
        if rng.random() < 0.3:
            rows = rows.astype({name: "category" for name in names if kinds[name] == "colour"})
        if "precision" in model and not experiment and rng.random() < 0.5:
            model["prior"] = bn.fit(bn.DAG(nodes=names), rows[:100].dropna(), nodes="conjugate")
        dag = None if learned else bn.DAG(arcs, names)
        search = draw_search(rng, names, arcs, model, gaps) if learned else {}
        return cls(rng, kinds, rows, SOURCES[seed % len(SOURCES)], dag, model, search, folder)

    def __repr__(self):
        gaps = self.rows[self.names].isna().any(axis=None)
        model = {name: name == "prior" or value for name, value in self.model.items()}
        return f"{self.names} from {self.source}, {gaps=}, {self.dag}, {model}, {self.search}"

    @property
    def names(self):
        return list(self.kinds)

    @property
    def discrete(self):
        return [name for name in self.kinds if self.kinds[name] in STATES]

    @property
    def continuous(self):
        return [name for name in self.kinds if self.kinds[name] not in STATES]

    @property
    def complete(self):
        return self.rows[self.names].notna().all(axis=None)

    @property
    def tolerance(self):
        """Of a probability. With a continuous variable, the grid and simulation both err."""
        return 0.03 if self.continuous else 1e-8

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def served(self, frame):
        return as_source(frame, self.source, self.folder / f"table{self.rng.integers(10**9)}")

    def learned_from(self, data, **options):
        if self.dag is None:
            return bn.learn(data, **self.model | self.search | options)
        return bn.fit(self.dag, data, **self.model | options)

    @cached_property
    def net(self):
        data, reading = self.served(self.rows)
        return self.learned_from(data, **reading)

    def ask_table(self, method, *arguments, rows, **options):
        """A method of the network on `rows`, served from this world's kind of source."""
        data, reading = self.served(rows)
        answer = method(*arguments, data, **options, **reading)
        return answer.compute() if type(answer).__module__.startswith("dask") else answer

    @cached_property
    def new_rows(self):
        """A few rows with missing values. Each shows at least one discrete variable."""
        rows = self.rows[self.names].dropna().head(4).reset_index(drop=True)
        hidden = self.rng.random(rows.shape) < 0.4
        hidden[0], hidden[:, self.names.index(self.discrete[0])] = False, False
        return nullable(rows).mask(hidden)

    def question(self, targets=None):
        """A target, and evidence on one or two of the other variables."""
        target = self.pick(targets or self.names)
        others = [name for name in self.names if name != target]
        row = self.rows[self.names].dropna().iloc[self.rng.integers(50)]
        chosen = self.rng.choice(others, self.rng.integers(1, 3), replace=False)
        return target, {str(name): row[name] for name in chosen}

    # Brute force

    @cached_property
    def edges(self):
        """For each continuous variable, cells that are narrow where it is likely."""
        count, edges = 300 if len(self.continuous) == 1 else 50, {}
        for name in self.continuous:
            seen = self.rows[name].dropna().to_numpy(float)
            wide = np.linspace(seen.min() - np.ptp(seen) / 2, seen.max() + np.ptp(seen) / 2, count)
            edges[name] = np.unique([*wide, *np.quantile(seen, np.linspace(0, 1, count)), 0])
            if self.kinds[name] == "visits":  # a cell for each whole number
                edges[name] = np.arange(-20, 60) + 0.5
        return edges

    def joint(self, given=None, net=None):
        """Every complete case that agrees with `given`, with its probability `p`."""
        given, axes = given or {}, {}
        for name, kind in self.kinds.items():
            if name in given:
                axes[name] = pd.Series(1.0, [given[name]])
            elif kind in STATES:
                axes[name] = pd.Series(1.0, STATES[kind])
            else:
                edges = self.edges[name]
                axes[name] = pd.Series(np.diff(edges), (edges[1:] + edges[:-1]) / 2)
        index = pd.MultiIndex.from_product([each.index for each in axes.values()], names=list(axes))
        cases = index.to_frame(index=False)
        volumes = np.prod(np.meshgrid(*axes.values(), indexing="ij"), axis=0).ravel()
        return cases.assign(p=np.exp((net or self.net).log_probability(cases)) * volumes)


def shares(joint, name):
    return joint.groupby(name)["p"].sum() / joint["p"].sum()


def mean_and_sd(joint, name):
    mean = np.average(joint[name], weights=joint["p"])
    return mean, np.sqrt(np.average((joint[name] - mean) ** 2, weights=joint["p"]))


def assert_answer(world, answer, joint, name, tolerance=None):
    """`answer`, as from `query`, is the distribution of `name` in `joint`."""
    if name in world.discrete:
        expected = shares(joint, name)
        assert_allclose(answer.reindex(expected.index), expected, atol=tolerance or world.tolerance)
    else:
        mean, sd = mean_and_sd(joint, name)
        assert_allclose([answer.mean(), answer.std()], [mean, sd], atol=0.1 * sd)


def assert_alike(world, first, second, exactly):
    """Two networks give the world's rows the same probabilities, or nearly.

    Histograms with different bins agree only on average.
    """
    rows = world.rows[world.names].dropna()
    difference = first.log_probability(rows) - second.log_probability(rows)
    assert_allclose(difference.mean(), 0, atol=0.04)
    if exactly or "histogram" not in {*first.summary()["node"], *second.summary()["node"]}:
        assert_allclose(difference.abs().mean(), 0, atol=1e-7 if exactly else 0.15)


def observed(row):
    return {name: value for name, value in row.items() if pd.notna(value)}


CHECKS = {}


def checks(*methods):
    """Register a check, with the public names of a network that it covers."""

    def register(check):
        CHECKS[check] = methods
        return check

    return register


# Learning


@checks("states", "summary", "report")
def the_network_is_what_was_asked_for(world, net):
    assert list(net.dag.nodes) == world.names and world.dag in (None, net.dag)
    assert all(list(net.states(name)) == STATES[world.kinds[name]] for name in world.discrete)
    summary, search = net.summary(), world.search
    assert list(summary.index[summary["kind"] == "continuous"]) == world.continuous
    if isinstance(kinds := world.model.get("nodes"), dict):
        assert summary["node"][list(kinds)].to_dict() == kinds
    if "interventions" not in world.model:
        missing = world.rows[world.names].isna().mul(world.rows.get("cases", 1), axis=0).sum()
        assert_allclose(summary["gaps"], missing)
    assert net.report is None or not world.complete
    assert set(search.get("required", ())) <= set(net.dag.arcs) - set(net.dag.unoriented)
    assert not set(search.get("forbidden", ())) & set(net.dag.arcs)
    assert all(len(net.dag.parents(name)) <= search.get("max_parents", 9) for name in world.names)
    if "order" in search:
        assert all(world.names.index(a) < world.names.index(b) for a, b in net.dag.arcs)
        assert not net.dag.unoriented


@checks()
def the_source_does_not_matter(world, net):
    exactly = world.complete or world.source not in ("stream", "dask")
    from_pandas = world.learned_from(world.rows)
    assert net.dag == from_pandas.dag or not exactly
    assert_alike(world, net, from_pandas, exactly)


@checks()
def a_weight_repeats_a_row(world, net):
    if "weights" in world.model:
        repeated = world.rows.loc[world.rows.index.repeat(world.rows["cases"])]
        refitted = bn.fit(net.dag, repeated, **world.model | {"weights": None})
        assert_alike(world, net, refitted, world.complete and is_conjugate(world.model))


@checks("update")
def an_update_adds_rows(world, net):
    more = world.rows.head(100).filter([*world.names, "cases"])
    updated = world.ask_table(net.update, rows=more)
    exactly = world.complete and is_conjugate(world.model)
    assert_alike(world, updated, net.update(more[:40]).update(more[40:]), exactly)
    if is_conjugate(world.model):  # otherwise a new fit may choose other nodes
        refitted = bn.fit(net.dag, pd.concat([world.rows, more], ignore_index=True), **world.model)
        assert_alike(world, updated, refitted, exactly and not world.continuous)
    gains = updated.log_probability(more) - net.log_probability(more)
    assert updated.dag == net.dag
    assert np.average(gains, weights=more.get("cases")) > 0
    assert_allclose(updated.posterior.cases - net.posterior.cases, np.sum(more.get("cases", 100)))


@checks("save", "to_plain")
def a_saved_network_is_the_same(world, net):
    net.save(world.folder / "net.json")
    loaded = bn.load(world.folder / "net.json")
    assert (type(loaded), loaded.dag.unoriented) == (type(net), net.dag.unoriented)
    assert loaded.to_plain()[0] == net.to_plain()[0] and loaded.summary().equals(net.summary())
    assert_alike(world, loaded, net, exactly=True)
    assert_allclose(*(each.interval(world.names[-1], draws=50) for each in (loaded, net)))
    more = world.rows.head(30).filter([*world.names, "cases"])
    assert_alike(world, loaded.update(more), net.update(more), exactly=True)
    if not world.continuous:
        net.save(path := world.folder / f"net.{world.pick(['bif', 'net', 'xdsl', 'xmlbif'])}")
        assert_alike(world, bn.load(path), net, exactly=True)


@checks()
def scores_agree_with_the_search_and_with_each_other(world, net):
    data, reading = world.served(world.rows)
    if world.dag is None:
        assert bn.search(data, **world.model, **world.search, **reading) == net.dag
    score = bn.score(net.dag, data, **world.model, **reading)
    graphs = [net.dag, bn.DAG(nodes=world.names)]
    compared = bn.compare_graphs(graphs, world.rows, **world.model)["log_evidence"]
    assert_allclose(score, compared[0], rtol=1e-9 if world.complete else 0.02)
    if world.search.get("method") == "exact" and world.complete and is_conjugate(world.model):
        unbiased = "required" not in world.search and "graph_prior" not in world.search
        assert compared[0] >= compared[1] or not unbiased


@checks()
def arc_probabilities_obey_the_constraints(world, net):
    if world.dag is None:
        data, reading = world.served(world.rows)
        known = {name: value for name, value in world.search.items() if name != "method"}
        arcs = bn.arc_probabilities(data, error=0.1, **world.model, **known, **reading)
        assert ((arcs >= 0) & (arcs + arcs.T <= 1 + 1e-6)).all(axis=None)
        assert all(arcs.loc[arc] > 1 - 1e-6 for arc in known.get("required", ()))
        assert all(arcs.loc[arc] == 0 for arc in known.get("forbidden", ()))
        assert "order" not in known or not np.tril(arcs).any()


@checks()
def a_latent_variable_is_a_column_of_missing_values(world, net):
    hidden = world.discrete[0]
    if world.model.get("missing") != "bc" and not world.model.keys() & {"prior", "interventions"}:
        data, reading = world.served(world.rows.drop(columns=hidden))
        latent = {hidden: net.states(hidden)}
        quick = {"restarts": 1, "missing": "em"}
        fitted = bn.fit(net.dag, data, latent=latent, **world.model | quick, **reading)
        assert fitted.states(hidden) == net.states(hidden)
        target, given = world.question([hidden])
        assert_answer(world, fitted.query(target, given), world.joint(given, fitted), target)
        rows = world.rows[world.names].dropna().drop(columns=hidden)
        assert fitted.log_probability(rows).mean() > net.log_probability(rows).mean() - 0.3


# Parameters


def table_nodes(world, net):
    return [v for v in world.discrete if set(net.dag.parents(v)) <= set(world.discrete)]


@checks("cpt", "counts", "bounds", "table_interval")
def a_table_is_a_conditional_of_the_joint(world, net):
    joint = world.joint()
    for name in world.discrete:
        if name not in table_nodes(world, net):
            with pytest.raises(bn.InputError, match="no table|continuous"):
                net.cpt(name)
            continue
        table, parents = net.cpt(name), list(net.dag.parents(name))
        cells = joint.groupby([*parents, name])["p"].sum().to_numpy().reshape(table.shape)
        assert_allclose(table, cells / cells.sum(axis=1, keepdims=True), atol=world.tolerance)
        counts = net.counts(name)
        assert_allclose(counts.div(counts.sum(axis=1), axis=0), table, atol=1e-6)
        lower, upper = net.bounds(name)
        assert ((lower <= table + 1e-9) & (table <= upper + 1e-9)).all(axis=None)
        assert not world.complete or np.allclose(lower, upper)
        lower, upper = net.table_interval(name, level=0.99, draws=300)
        assert ((lower <= table + 0.02) & (table <= upper + 0.02) & (lower <= upper)).all(axis=None)


@checks()
def conjugate_counts_are_the_cases_in_which_a_node_was_not_set(world, net):
    if world.complete and is_conjugate(world.model) and "prior" not in world.model:
        rows = world.rows.assign(cases=world.rows.get("cases", 1), set=world.rows.get("set", ""))
        for name in world.discrete:
            family, counts = [*net.dag.parents(name), name], net.counts(name).to_numpy().ravel()
            seen = rows[rows["set"] != name].groupby(family)["cases"].sum()
            cells = pd.MultiIndex.from_product([net.states(each) for each in family])
            seen = seen.reindex(cells if len(family) > 1 else cells.levels[0], fill_value=0)
            assert_allclose(counts, seen + world.model.get("precision", 1) / len(counts))


@checks("coefficients")
def coefficients_lie_inside_their_intervals(world, net):
    for name, node in net.summary()["node"].items():
        if node == "table":
            with pytest.raises(bn.InputError, match="counts"):
                net.coefficients(name)
        else:
            wide, narrow = net.coefficients(name, 0.99), net.coefficients(name, 0.5)
            ends = [wide["lower"], narrow["lower"], narrow["upper"], wide["upper"]]
            assert (np.diff(ends, axis=0) >= 0).all()


@checks("tables", "free_parameters", "from_tables", "with_precision")
def tables_rebuild_a_discrete_network(world, net):
    if not world.continuous:
        tables = {name: net.cpt(name) for name in world.names}
        rebuilt = bn.DiscreteNetwork.from_tables(tables)
        assert_alike(world, rebuilt, net, exactly=True)
        assert net.free_parameters == sum(t.size - len(t) for t in net.tables.probabilities)
        assert_allclose(net.with_precision(50).counts(world.names[0]).sum(axis=None), 50)


@checks("linear", "equation", "from_equations", "from_normal")
def equations_rebuild_a_conjugate_network(world, net):
    if world.continuous and is_conjugate(world.model):
        equations = {name: net.equation(name) for name in world.continuous}
        tables = {name: net.cpt(name) for name in world.discrete}
        assert_alike(world, bn.MixedNetwork.from_equations(equations, tables), net, exactly=True)
        assert net.linear.graph == net.dag
        mean, covariance = net.moments()
        again = bn.MixedNetwork.from_normal(mean, covariance).moments()
        assert_allclose(np.c_[again], np.c_[mean, covariance], atol=1e-9)


# One case


@checks("query", "marginals", "probability")
def answers_are_sums_over_the_joint(world, net):
    assert_allclose(world.joint()["p"].sum(), 1, atol=world.tolerance)
    target, given = world.question()
    joint, marginals = world.joint(given), net.marginals(given)
    assert_allclose(net.probability(given), joint["p"].sum(), rtol=2 * world.tolerance)
    assert_answer(world, net.query(target, given), joint, target)
    assert list(marginals) == [name for name in world.names if name not in given]
    for name, answer in marginals.items():
        assert_answer(world, answer, joint, name)


@checks()
def evidence_may_be_a_set_a_likelihood_or_a_range(world, net):
    joint, (soft, target, *_) = world.joint(), map(str, world.rng.permutation(world.discrete))
    states = net.states(soft)
    likelihoods = dict(zip(states, world.rng.uniform(0.1, 1, len(states)), strict=True))
    weighed = joint.assign(p=joint["p"] * joint[soft].map(likelihoods))
    assert_answer(world, net.query(target, {soft: likelihoods}), weighed, target)
    given, inside = {soft: set(states[1:])}, joint[soft] != states[0]
    for name in world.continuous[:1]:
        low = world.edges[name][world.edges[name].searchsorted(world.rows[name].median())]
        given[name], inside = pd.Interval(low, np.inf), inside & (joint[name] > low)
    assert_answer(world, net.query(target, given), joint[inside], target)


@checks("moments")
def moments_are_those_of_the_joint(world, net):
    if world.continuous:
        given = {world.discrete[0]: net.states(world.discrete[0])[0]}
        (mean, covariance), joint = net.moments(given=given), world.joint(given)
        values = joint[world.continuous].to_numpy().T
        expected = np.atleast_2d(np.cov(values, aweights=joint["p"], bias=True))
        sd = np.sqrt(expected.diagonal())
        assert_allclose(mean / sd, np.average(values, 1, joint["p"]) / sd, atol=0.1)
        assert_allclose(covariance / np.outer(sd, sd), expected / np.outer(sd, sd), atol=0.2)


@checks("most_probable")
def the_most_probable_state_has_the_largest_sum(world, net):
    _, given = world.question(world.discrete)
    best, free = net.most_probable(given), [v for v in world.discrete if v not in given]
    joint = world.joint(given)
    chosen = joint[(joint[free] == pd.Series({name: best[name] for name in free})).all(axis=1)]
    assert chosen["p"].sum() / joint["p"].sum() > shares(joint, free).max() - world.tolerance


@checks("sample", "estimate")
def simulated_cases_follow_the_joint(world, net):
    target, given = world.question()
    joint, cases = world.joint(given), net.sample(4000, given=given, seed=1)
    estimate = net.estimate(target, given, draws=4000)
    assert all((cases[name] == value).all() for name, value in given.items())
    if target in world.discrete:
        assert_answer(world, cases[target].value_counts(normalize=True), joint, target, 0.05)
        assert_answer(world, estimate["probability"], joint, target, 0.05)
    else:
        mean, sd = mean_and_sd(joint, target)
        assert_allclose([cases[target].mean(), estimate["mean"].item()], mean, atol=0.1 * sd)


@checks("interval", "intervals")
def an_interval_holds_the_answer(world, net):
    target, given = world.question()
    answer = net.query(target, given)
    answer, slack = (
        (answer, 0.03) if target in world.discrete else (answer.mean(), answer.std() / 10)
    )
    alone = net.interval(target, given, level=0.99, draws=200)
    for table in (alone, net.intervals(given, level=0.99, draws=200).loc[target]):
        lower, mean, upper = table[["lower", "mean", "upper"]].to_numpy().T
        assert (lower <= upper).all()
        assert (abs(mean - answer) <= (upper - lower) / 3 + slack).all(), (table, answer)


@checks("information", "influence")
def explanations_are_divergences_in_the_joint(world, net):
    target, other, *_ = map(str, world.rng.permutation(world.discrete))
    pair = shares(world.joint(), [other, target]).unstack().to_numpy()
    independent = np.outer(pair.sum(axis=1), pair.sum(axis=0))
    bits = rel_entr(pair, independent).sum() / np.log(2)
    assert_allclose(net.information(target)[other], bits, atol=world.tolerance)
    moved = net.influence(target, {other: net.states(other)[0]}).loc[other]
    bits = rel_entr(pair[0] / pair[0].sum(), pair.sum(axis=0)).sum() / np.log(2)
    assert_allclose(moved["bits"], bits, atol=2 * world.tolerance)


# Each row of a table


@checks("log_probability", "predict_proba", "predict")
def a_row_is_a_case(world, net):
    rows = world.new_rows
    logs = world.ask_table(net.log_probability, rows=rows)
    sums = [world.joint(observed(row))["p"].sum() for _, row in rows.iterrows()]
    assert_allclose(logs, np.log(sums), atol=4 * world.tolerance)
    target = world.pick(world.names)
    method = net.predict_proba if target in world.discrete else net.predict
    answers = world.ask_table(method, target, rows=rows)
    for (_, row), (_, answer) in zip(rows.iterrows(), answers.iterrows(), strict=True):
        joint = world.joint(observed(row.drop(target)))
        if target in world.discrete:
            assert_answer(world, answer, joint, target, 2 * world.tolerance)
        else:
            mean, sd = mean_and_sd(joint, target)
            assert_allclose(answer[["mean", "sd"]], [mean, sd], atol=0.15 * sd)
            inside = joint[target].between(answer["lower"], answer["upper"])
            assert_allclose(np.average(inside, weights=joint["p"]), 0.95, atol=0.04)


@checks("impute", "imputations")
def imputing_keeps_what_was_seen(world, net):
    rows = world.new_rows
    filled = world.ask_table(net.impute, rows=rows)
    for copy in [filled, *world.ask_table(net.imputations, rows=rows, n=2)]:
        assert list(copy.columns) == world.names and copy.notna().all(axis=None)
        for (_, row), (_, whole) in zip(rows.iterrows(), copy.iterrows(), strict=True):
            assert whole[list(observed(row))].to_dict() == pytest.approx(observed(row))
    for (_, row), (_, whole) in zip(rows.iterrows(), filled.iterrows(), strict=True):
        chances = shares(world.joint(observed(row)), world.discrete)
        assert chances[tuple(whole[world.discrete])] > chances.max() - 4 * world.tolerance


@checks("check")
def the_check_is_the_loss_of_the_predictions(world, net):
    rows = world.rows[world.names].dropna().head(30)
    table, name = world.ask_table(net.check, rows=rows), world.pick(world.names)
    if name in world.discrete:
        chances = net.predict_proba(name, rows)
        loss = -np.log([chances.loc[i][state] for i, state in rows[name].items()]).mean()
    else:
        loss = np.sqrt(np.mean((net.predict(name, rows)["mean"] - rows[name]) ** 2))
    assert_allclose(table.loc[name, ["loss", "cases"]].astype(float), [loss, 30], rtol=1e-6)


# Interventions


def truncated(world, net, cause, state):
    """The joint without the factor of `cause`, which has only discrete parents."""
    joint, parents = world.joint(), list(net.dag.parents(cause))
    family = joint.groupby([*parents, cause])["p"].transform("sum")
    configuration = joint.groupby(parents)["p"].transform("sum") if parents else joint["p"].sum()
    return joint.assign(p=joint["p"] * configuration / family)[joint[cause] == state]


@checks("check_intervention", "do", "effect")
def an_intervention_removes_one_factor(world, net):
    cause = world.pick(table_nodes(world, net) or world.discrete)
    outcome, states = world.pick([v for v in world.names if v != cause]), net.states(cause)[:2]
    state = net.states(outcome)[-1] if outcome in world.discrete else None
    if any(cause in arc for arc in net.dag.unoriented):
        for refused in (
            lambda: net.check_intervention([cause]),
            lambda: net.do({cause: states[0]}),
            lambda: net.effect(outcome, cause, states, state=state),
        ):
            with pytest.raises(bn.InputError, match="direction"):
                refused()
        return
    means = []
    for value in states:
        after = net.do({cause: value})
        joint = world.joint({cause: value}, after)
        if cause in table_nodes(world, net):
            joint = truncated(world, net, cause, value)
        assert_answer(world, answer := after.query(outcome), joint, outcome)
        means.append(answer.mean() if state is None else answer.iloc[-1])
    after.save(world.folder / "after.json")
    loaded, rows = bn.load(world.folder / "after.json"), after.sample(5)
    assert (rows[cause] == value).all()
    assert_allclose(loaded.log_probability(rows), after.log_probability(rows))
    assert_allclose(*(each.interval(outcome, draws=50) for each in (loaded, after)))
    effect = net.effect(outcome, cause, states, state=state, draws=300).iloc[0]
    # An effect is not shrunk as a prediction is, so the two agree only within its spread.
    assert abs(effect["mean"] - (means[1] - means[0])) <= 2 * effect["sd"] + world.tolerance


# Pictures


@checks("plot", "explore")
def pictures_name_every_variable(world, net):
    labels = {text.get_text() for text in net.plot().axes[0].texts}
    state = repr(net.explore().get_state())
    assert set(world.names) <= labels and all(name in state for name in world.names)


def public_names(*classes):
    return {name for each in classes for name in dir(each) if name[0] != "_"}


def test_every_public_method_has_a_check():
    covered = {name for methods in CHECKS.values() for name in methods}
    assert covered == public_names(bn.DiscreteNetwork, bn.MixedNetwork)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_method_in_a_random_world(seed, tmp_path):
    world, faults = World.draw(seed, tmp_path), []
    with warnings.catch_warnings(action="ignore", category=bn.Notice):
        for number, check in enumerate(CHECKS):
            world.rng = np.random.default_rng([seed, number])
            try:
                check(world, world.net)
            except (Exception, pytest.fail.Exception) as fault:
                fault.add_note(f"in {check.__name__}")
                faults.append(fault)
    if faults:
        raise BaseExceptionGroup(repr(world), faults)


@pytest.mark.parametrize("nodes", ["conjugate", {"flag": "table"}])
def test_pc_finds_a_graph_that_the_nodes_can_hold(nodes):
    x, y, noise = np.random.default_rng(0).normal(size=(3, ROWS))
    rows = pd.DataFrame({"x": x, "y": y, "flag": x + y + noise > 0})
    assert set(bn.search(rows, "pc").arcs) == {("x", "flag"), ("y", "flag")}
    dag = bn.learn(rows, "pc", nodes=nodes).dag
    assert {("flag", "x"), ("flag", "y")} <= set(dag.unoriented)


# The same over time


def draw_series(rng, subjects, steps):
    """Two variables that follow their past, the second perhaps continuous, and one to leave out."""
    z = rng.normal(size=(2, subjects, steps))
    for t in range(1, steps):
        z[0, :, t] += 0.8 * z[0, :, t - 1]
        z[1, :, t] += 0.8 * np.sign(z[0, :, t - 1])
    who, when = np.indices((subjects, steps)).reshape(2, -1)
    a, b = z.reshape(2, -1)
    rows = pd.DataFrame({"a": np.where(a > 0, "up", "down"), "b": b})
    if rng.random() < 0.5:
        rows["b"] = np.where(b > 0, "high", "low")
    rows = rows.mask(rng.random(rows.shape) < rng.choice([0, 0.08]))
    return rows.assign(who=who, when=when, noise=rng.normal(size=len(rows)))


def as_row(answer):
    return answer if isinstance(answer, pd.Series) else [answer.mean(), answer.std()]


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
def test_every_method_of_a_random_series(seed, tmp_path):
    rng, source = np.random.default_rng(seed), SOURCES[seed % len(SOURCES)]
    rows = draw_series(rng, *[(1, 400), (40, 10)][rng.integers(2)])
    options = {"time": "when", "subject": "who", "columns": ["a", "b"]}
    options |= {"lags": int(rng.integers(1, 3)), "nodes": str(rng.choice(["auto", "conjugate"]))}
    data, reading = as_source(rows.sample(frac=1, random_state=0), source, tmp_path / "rows")
    net = bn.learn(data, **options, **reading)
    assert net.dag == bn.search(rows, **options) and "a[t-1]" in net.dag.parents("a")
    assert list(net.summary().index) == ["a", "b"] and net.states("a") == ("down", "up")
    assert {text.get_text() for text in net.plot().axes[0].texts} >= {"a", "b"}
    if net.summary().loc["a", "node"] == "table":
        assert net.cpt("a").equals(net.window.cpt("a"))
    if net.summary().loc["b", "node"] != "table":
        assert net.coefficients("b").equals(net.window.coefficients("b"))

    history, whole = rows.head(4).drop(columns="noise"), net.unroll(6)
    cells = [(t, f"{v}[{t}]", x) for v in "ab" for t, x in history[v].dropna().items()]
    data, reading = as_source(history, source, tmp_path / "history")
    for name in "ab":
        given = {node: value for _, node, value in cells}
        ahead = [as_row(net.query(f"{name}[{t}]", given)) for t in (4, 5)]
        assert_allclose(as_row(whole.marginals(given)[f"{name}[4]"]), ahead[0], atol=0.05)
        forecast = net.forecast(name, data, steps=2, **reading)
        assert_allclose(forecast.iloc[:, :2], ahead, atol=0.1)

    history = history.assign(a=history["a"].mask(history.index == 2))
    cells = [cell for cell in cells if cell[1] != "a[2]"]
    data, reading = as_source(history, source, tmp_path / "hidden")
    smoothed = net.marginals({node: value for _, node, value in cells} | {"a[5]": None})["a[2]"]
    filtered = whole.query("a[2]", {node: value for t, node, value in cells if t <= 2})
    assert_allclose(net.smooth("a", data, **reading).iloc[2], smoothed, atol=0.04)
    assert_allclose(net.filter("a", data, **reading).iloc[2], filtered, atol=0.04)

    net.save(tmp_path / "net.json")
    for copy in (bn.load(tmp_path / "net.json"), net.from_plain(net.window, net.to_plain())):
        assert_allclose(
            copy.forecast("b", history, draws=200), net.forecast("b", history, draws=200)
        )


def test_every_public_method_of_a_dynamic_network_is_called():
    source = inspect.getsource(test_every_method_of_a_random_series)
    uncalled = {name for name in public_names(bn.DynamicNetwork) if f"net.{name}" not in source}
    assert uncalled == {"of"}  # it builds a network from a file's slices: see test_other_files.py
