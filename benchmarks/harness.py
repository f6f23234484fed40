"""How a benchmark case is declared and timed.

A module `cases_<topic>.py` registers functions that prepare an input and return a `Race`:

    @case("core", "fit, ALARM, 200,000 rows", target=2)
    def fit_alarm() -> Race:
        net = reference_network("alarm")
        rows = net.sample(200_000, seed=1)
        return Race(lambda: bn.fit(net.dag, rows), {"pyAgrum": lambda: ...}, check=same_tables)

Import peers inside the function. Each side is a public call on the same input, with the conversion
of input and output inside it, and remembers nothing about the data between calls.
"""

import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from os import environ
from pathlib import Path
from shutil import which
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Unavailable(Exception):
    """A peer or a reference file that this machine lacks. The table says so."""


@dataclass(frozen=True)
class Timed:
    """Returned by a side that keeps its own clock: a peer in R, or seconds per effective draw."""

    seconds: float
    result: Any = None


@dataclass(frozen=True)
class Race:
    """Our call, the peers' calls, and `check(ours, theirs)`, which asserts that we are no worse."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)
    check: Callable[[Any, Any], Any] | None = None


@dataclass(frozen=True)
class Case:
    group: str
    work: str
    target: float
    prepare: Callable[[], Race]


CASES: list[Case] = []


def case(group: str, work: str, target: float = 2) -> Callable[[Callable[[], Race]], Any]:
    """Register a case. `target` is the least ratio of the fastest peer's time to ours."""

    def register(prepare: Callable[[], Race]) -> Callable[[], Race]:
        CASES.append(Case(group, work, target, prepare))
        return prepare

    return register


def once(call: Callable[[], Any]) -> Timed:
    """One timed call."""
    start = time.perf_counter()
    result = call()
    return result if isinstance(result, Timed) else Timed(time.perf_counter() - start, result)


def measure(call: Callable[[], Any], first: Timed | None = None) -> Timed:
    """The median of 3 to 50 calls after a warm-up call, filling about half a second.

    A side whose warm-up takes over a second is called once more. One that takes over ten seconds,
    or a second on its own clock (it then does its own warm-up), is not called again.
    """
    start = time.perf_counter()
    raw = first or call()
    spent = first.seconds if first else time.perf_counter() - start
    if isinstance(raw, Timed) and not first and spent > 1:
        return raw
    if spent > 10 and not first:
        return Timed(spent, raw)
    start = time.perf_counter()
    kept = once(call)
    spent, times = time.perf_counter() - start, [kept.seconds]
    if spent < 1:  # these results are dropped: holding them all would time fresh memory
        times += [once(call).seconds for _ in range(min(max(math.ceil(0.5 / spent), 3), 50) - 1)]
    return Timed(statistics.median(times), kept.result)


def reference(name: str) -> Path:
    """The path of a reference file, such as `networks/alarm.bif`."""
    if not (SHARED / name).exists():
        raise Unavailable(f"../shared/{name} is absent")
    return SHARED / name


def reference_network(name: str) -> Any:
    """One of the networks of the bnlearn repository, such as `alarm`."""
    import bayesnb as bn

    return bn.load(reference(f"networks/{name}.bif"))


def rscript() -> str:
    """The path of Rscript, from RSCRIPT or the PATH."""
    path = environ.get("RSCRIPT") or which("Rscript")
    if not path:
        raise Unavailable("R is not installed")
    return path


def in_r(rows: Any, setup: str, call: str, result: str = "''", repeats: int = 3) -> Timed:
    """Time the R expression `call` with bnlearn loaded and the DataFrame `rows` as `d`.

    `setup` is not timed. `result` is printed afterwards, with the value of `call` as `out`.
    With `repeats=1` there is no warm-up.
    """
    kinds = ",".join("'numeric'" if t.kind == "f" else "'factor'" for t in rows.dtypes)
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(Path(folder, "rows.csv"), index=False)
        Path(folder, "run.R").write_text(
            "suppressMessages(library(bnlearn))\n"
            f"d <- read.csv('rows.csv', colClasses=c({kinds}), na.strings='', check.names=FALSE)\n"
            f"{setup}\nrun <- function() {{ {call} }}\nif ({repeats} > 1) out <- run()\n"
            f"times <- sapply(1:{repeats}, function(i) system.time(out <<- run())[[3]])\n"
            f"cat(median(times), '\\n'); cat({result})\n"
        )
        done = subprocess.run([rscript(), "run.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, _, printed = done.stdout.partition("\n")
    return Timed(float(seconds), printed)
