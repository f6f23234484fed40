"""Invented networks of four shapes, rows sampled from them, and the same networks for the peers."""

from typing import Any

import numpy as np
import pandas as pd

import bayesnb as bn
from bayesnb.engine.data.variables import Variables
from bayesnb.engine.nodes.categorical import CPTs

# Variables, their states, the most parents of each, and the earlier variables that may be parents.
SHAPES = {
    "wide": (500, 2, 2, slice(10)),
    "deep": (200, 3, 2, slice(-3, None)),
    "dense": (20, 2, 6, slice(None)),
    "many states": (12, 25, 2, slice(-3, None)),
}
KINDS = ("categorical", "text", "integer")
BDEU: dict[str, Any] = {"nodes": "conjugate"}  # the model of the peers


def random_graph(shape: str, seed: int = 0) -> bn.DAG:
    """A graph of this shape, whose nodes are not listed parents first."""
    size, _, most, candidates = SHAPES[shape]
    rng = np.random.default_rng(seed)
    nodes = [f"X{i}" for i in range(size)]
    order = rng.permutation(nodes).tolist()
    arcs = [
        (parent, child)
        for i, child in enumerate(order)
        for parent in rng.permutation(order[:i][candidates]).tolist()[: rng.integers(most) + 1]
    ]
    return bn.DAG(arcs, nodes)


def random_network(shape: str, seed: int = 0) -> bn.DiscreteNetwork:
    """A discrete network of this shape, with states `s0`, `s1` and so on."""
    dag, states, rng = random_graph(shape, seed), SHAPES[shape][1], np.random.default_rng(seed)
    variables = Variables(dag.nodes, (tuple(f"s{k}" for k in range(states)),) * len(dag.nodes))
    tables = tuple(rng.dirichlet([0.5] * states, states ** len(own)) for own in dag.parent_ids)
    return bn.DiscreteNetwork(CPTs(variables, dag, tables))


def rows_of(net: Any, n: int, kind: str = "categorical", gaps: float = 0) -> pd.DataFrame:
    """`n` rows of a discrete network in one of the `KINDS`, with a share `gaps` of cells empty."""
    rows = net.sample(n, seed=1)
    if kind == "integer":
        rows = rows.apply(lambda column: column.cat.codes).astype("int64")
    elif kind == "text":
        rows = rows.astype(str)
    return rows.mask(np.random.default_rng(2).random(rows.shape) < gaps) if gaps else rows


def in_pyagrum(net: Any) -> Any:
    """The discrete network `net` as pyAgrum's."""
    import pyagrum

    peer = pyagrum.BayesNet()
    for node in net.dag.nodes:
        peer.add(pyagrum.LabelizedVariable(node, node, [str(state) for state in net.states(node)]))
    for node in net.dag.nodes:
        for parent in reversed(net.dag.parents(node)):  # its first parent changes fastest
            peer.addArc(parent, node)
        peer.cpt(node).fillWith(net.cpt(node).to_numpy().ravel().tolist())
    return peer
