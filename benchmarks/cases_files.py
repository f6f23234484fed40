"""Loading and saving model files, beside pyAgrum.

Both read the same file, except that each has a JSON format of its own. In the other formats pyAgrum
writes six digits where we write all, and in none does it wait for the disk or guard the old file.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Race, case, reference, reference_network
from inputs import SHAPES, random_network, rows_of

import bayesnb as bn

FOLDER = tempfile.TemporaryDirectory()


def path(name: str) -> str:
    return str(Path(FOLDER.name, name))


def network(name: str) -> bn.DiscreteNetwork:
    return random_network(name) if name in SHAPES else reference_network(name.lower())


def same_tables(ours, theirs) -> None:
    """The same arcs and numbers. Their order is left to the tests: pyAgrum's XDSL has its own."""
    assert len(ours.dag.arcs) == theirs.sizeArcs()
    cells = np.concatenate([theirs.cpt(i).toarray() for i in theirs.nodes()], axis=None)
    own = np.concatenate(ours.tables.probabilities, axis=None)
    assert np.allclose(np.sort(own), np.sort(cells), atol=1e-5)


@case("core", "load, PATHFINDER", target=1)
def load() -> Race:
    import pyagrum

    file = str(reference("networks/pathfinder.bif"))
    return Race(lambda: bn.load(file), {"pyAgrum": lambda: pyagrum.loadBN(file)}, same_tables)


def in_format(work: str, name: str, suffix: str) -> Race:
    import pyagrum

    net, ours = network(name), path("ours" + suffix)
    theirs = path("theirs" + suffix.replace("json", "jgum"))
    net.save(path("start.bif"))
    peer = pyagrum.loadBN(path("start.bif"))
    save = partial(pyagrum.saveBN, peer, theirs, allowModificationWhenSaving=True)
    if work == "save":
        return Race(
            lambda: net.save(ours), {"pyAgrum": save}, lambda *_: same_tables(bn.load(ours), peer)
        )
    net.save(ours)
    if suffix == ".json":
        save()
    peers = {"pyAgrum": lambda: pyagrum.loadBN(theirs if suffix == ".json" else ours)}
    return Race(lambda: bn.load(ours), peers, same_tables)


FORMATS = {
    "load": {
        "PATHFINDER": ".net .bifxml",  # its XDSL has noisy-MAX nodes, which pyAgrum cannot read
        "ASIA": ".bif",
        "ALARM": ".xdsl .json",
        "wide": ".bif",
        "deep": ".net .bifxml",
        "dense": ".xdsl",
        "many states": ".json",
    },
    "save": {
        "PATHFINDER": ".bif .xdsl",
        "ALARM": ".json",
        "wide": ".xdsl .net",
        "deep": ".bifxml",
        "many states": ".net .json",
    },
}
for _work, _networks in FORMATS.items():
    for _name, _suffixes in _networks.items():
        for _suffix in _suffixes.split():
            _shown = f"a random network ({_name})" if _name in SHAPES else _name
            case("files", f"{_work}, {_shown} as {_suffix}")(
                partial(in_format, _work, _name, _suffix)
            )


@case("files", "save and load the posterior of HEPAR2 as .json, and save its graph as .dot")
def posterior() -> Race:
    truth = network("HEPAR2")
    net = bn.fit(truth.dag, rows_of(truth, 5000))

    def round_trip():
        net.save(path("graph.dot"))
        net.save(path("posterior.json"))
        return bn.load(path("posterior.json"))

    return Race(round_trip)
