"""How near the default search comes to the true graph: `python true_graphs.py [SEED]`.

The distance is the number of pairs of variables on which two equivalence classes differ.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from harness import once, reference_network

import bayesnb as bn

NETWORKS = ["alarm", "child", "insurance", "hailfinder", "hepar2", "win95pts"]
GAUSSIAN = [(50, 4, 1000), (50, 8, 1000), (100, 8, 1000), (200, 6, 2000)]  # nodes, degree, rows


def discrete(name, rows, seed):
    """Distance, and log loss per held-out row beyond the truth's, by default and under BDeu."""
    truth = reference_network(name)
    sample = truth.sample(rows + 20_000, seed=seed)
    train, held = sample[:rows], sample[rows:]
    floor = truth.log_probability(held).mean()
    for label, nodes in [("default", "auto"), ("conjugate", "conjugate")]:
        net = bn.learn(train, nodes=nodes)
        yield (label, "distance"), net.dag.distance(truth.dag)
        yield (label, "excess loss"), floor - net.log_probability(held).mean()


def linear_system(nodes, degree, rows, rng):
    """An Erdős-Rényi graph in a shuffled order, and standardised rows from its linear equations."""
    arcs, x = [], rng.normal(size=(rows, nodes)) * rng.uniform(0.7, 1.4, nodes)
    order = rng.permutation(nodes).tolist()
    for place, child in enumerate(order):
        for parent in order[:place]:
            if rng.random() < degree / (nodes - 1):
                x[:, child] += rng.choice([-1, 1]) * rng.uniform(0.25, 1) * x[:, parent]
                arcs.append((parent, child))
    return bn.DAG(arcs, range(nodes)), (x - x.mean(axis=0)) / x.std(axis=0)


def distance_of_marks(marks, truth):
    """The distance of FLOP's matrix, which has 1 for an arc and 2 both ways for an edge."""
    true_class, true_marks = truth.equivalence_class(), np.zeros_like(marks)
    for a, b in true_class.arcs:
        true_marks[a, b] = 1
    for a, b in true_class.unoriented:
        true_marks[[a, b], [b, a]] = 2
    return len({frozenset(pair) for pair in np.argwhere(marks != true_marks).tolist()})


def gaussian(nodes, degree, rows, seed):
    """Distance and seconds, for the default search and for FLOP with 20 restarts."""
    from flopsearch import flop

    truth, x = linear_system(nodes, degree, rows, np.random.default_rng(seed))
    ours, theirs = once(lambda: bn.search(pd.DataFrame(x))), once(lambda: flop(x, 2, restarts=20))
    yield ("default", "distance"), ours.result.distance(truth)
    yield ("default", "seconds"), ours.seconds
    yield ("FLOP", "distance"), distance_of_marks(np.array(theirs.result), truth)
    yield ("FLOP", "seconds"), theirs.seconds


def show(measure, cases):
    card = pd.DataFrame({str(case): dict(measure(*case)) for case in cases}).T
    card.loc["total"] = card.sum()
    print(card.round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    show(discrete, [(name, rows, seed) for name in NETWORKS for rows in (300, 3000)])
    dict(gaussian(20, 4, 500, seed))  # so that loading the kernels is not timed
    show(gaussian, [(*shape, seed + k) for shape in GAUSSIAN for k in range(3)])
