"""Chain diagnostics against ArviZ."""

import numpy as np
import pytest
from scipy.signal import lfilter

from bayesnb.engine.base.errors import InputError
from bayesnb.engine.montecarlo import diagnostics

az = pytest.importorskip("arviz")


@pytest.mark.parametrize("shape", [(2, 9), (2, 12), (4, 101), (3, 1000)])
@pytest.mark.parametrize("rho", [-0.7, 0, 0.6, 0.99])
@pytest.mark.parametrize("transform", [np.asarray, np.round, np.exp])
def test_agrees_with_arviz(shape, rho, transform):
    noise = np.random.default_rng(1).normal(size=(*shape, 3))
    chains = transform(lfilter([1], [1, -rho], noise, axis=1))
    ours = diagnostics.diagnostics_table(chains, "abc")
    for i, name in enumerate("abc"):
        x = chains[..., i]
        theirs = [
            az.mcse(x),
            az.ess(x, method="bulk"),
            az.ess(x, method="tail", prob=(0.05, 0.95)),
            az.rhat(x),
        ]
        np.testing.assert_allclose(ours.loc[name], np.hstack(theirs), rtol=1e-9)


def test_units_do_not_matter():
    chains = np.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=1)
    assert diagnostics.mcse(chains * 1e-30) == pytest.approx(
        diagnostics.mcse(chains) * 1e-30, rel=1e-9, abs=0
    )


@pytest.mark.parametrize("chains", [np.zeros(10), np.zeros((2, 3)), np.full((2, 10), np.nan)])
def test_unusable_draws_are_refused(chains):
    with pytest.raises(InputError):
        diagnostics.rhat(chains)
