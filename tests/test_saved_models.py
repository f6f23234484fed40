"""Models saved by every released format version still open, whole.

`answers.json` holds what each network answered before it was saved.
The files are never regenerated.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesnb as bn

FOLDER = Path(__file__).parent / "saved_models"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_saved_model_gives_the_answers_that_it_gave_before(name):
    net, before = bn.load(FOLDER / name), ANSWERS[name]
    belief = net.query(before["target"], before["given"])
    found = belief if isinstance(belief, pd.Series) else [belief.mean(), belief.std()]
    assert np.allclose(found, before["answer"], rtol=1e-9)
    assert len(net.dag.unoriented) == before["unoriented"]
    if before["interval"]:
        ends = net.interval(before["target"], before["given"])[["lower", "upper"]].to_numpy()
        # Intervals come from random draws, which a later release may make differently.
        assert (abs(ends - before["interval"]) <= 0.1 * np.diff(ends) + 1e-12).all()


def test_a_saved_model_goes_on_learning():
    net, election = bn.load(FOLDER / "v1_discrete.json"), bn.datasets.load("election")
    twice = bn.fit(net.dag, pd.concat([election, election]), precision=12)
    assert all(np.allclose(net.update(election).counts(n), twice.counts(n)) for n in net.dag.nodes)


def test_a_saved_model_remembers_its_column_of_weights():
    net, election = bn.load(FOLDER / "v3_weighted.json"), bn.datasets.load("election")
    twice = bn.fit(net.dag, pd.concat([election, election]), nodes="conjugate")
    after = net.update(election.value_counts().reset_index())
    assert np.allclose(after.counts("Vote"), twice.counts("Vote"))
    mixed, penguins = bn.load(FOLDER / "v3_mixed.json"), bn.datasets.load("penguins")
    assert mixed.update(penguins.assign(n=3)).posterior.cases == 5 * len(penguins)
    assert len(mixed.report.trace) > 1 and mixed.stored.missing_values == ("?", -999)
