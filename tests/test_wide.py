"""Questions too wide for one propagation: conditioning and simulation, against exact answers."""

import math
import warnings

import numpy as np
import pytest
from test_answers import World, grid, network

import bayesnb as bn
from bayesnb.engine.junction import cutsets, particles, queries, sampling, schedule, tree
from bayesnb.engine.junction.evidence import read_evidence
from bayesnb.engine.junction.particles import simulate


def lower_limits(monkeypatch, held, in_all=2**31):
    for module in cutsets, schedule, tree:
        monkeypatch.setattr(module, "MAX_CLIQUE_CELLS", held)
    monkeypatch.setattr(cutsets, "_SLICE_CELLS", held)
    monkeypatch.setattr(cutsets, "MAX_CONDITIONED_CELLS", in_all)


def tangled(seed):
    """Sixteen causes of 24 observed effects, with many zeros, and soft evidence on a cause."""
    rng = np.random.default_rng(seed)
    parents = [()] * 16 + [rng.choice(16, 3, replace=False).tolist() for _ in range(24)]
    net = network([*parents, (0, 20)], [2] * 41, rng, zeros=0.2)
    given = net.sample(1, seed).iloc[0][16:40].to_dict() | {"v3": {"s0": 0.2, "s1": 3}}
    return net, read_evidence(net.variables, given)


def frequencies(coded):
    return [np.bincount(column, minlength=2) / len(column) for column in coded.columns]


@pytest.mark.parametrize("seed", range(4))
def test_conditioning_changes_no_answer(seed, monkeypatch):
    net, evidence = tangled(seed)

    def answers():
        return np.concatenate(
            [
                *queries.marginals(net.tables, evidence, error=0),
                queries.joint(net.tables, [5, 40, 1], evidence, error=0),
                [queries.log_evidence(net.tables, evidence, error=0)],
            ]
        )

    whole, best = answers(), queries.most_probable(net.tables, evidence)
    lower_limits(monkeypatch, 400)
    assert cutsets.cutset(tree.plan_of(net.tables, *evidence, ()))[0]
    assert np.allclose(answers(), whole, atol=1e-12)
    assert queries.most_probable(net.tables, evidence) == best
    drawn = sampling.sample(net.tables, evidence, 20_000, seed, error=0)
    assert np.allclose(np.concatenate(frequencies(drawn)), whole[:82], atol=0.015)


@pytest.mark.parametrize("seed", range(20))
def test_simulation_agrees_with_enumeration(seed, monkeypatch):
    monkeypatch.setattr(particles, "_ROOMS", (1,))
    world = World(seed)
    evidence, i = read_evidence(world.net.variables, world.given), world.names.index(world.target)
    exact = world.joint(world.given, [world.target])
    found = simulate(world.net.tables, *evidence, [(i,)], 0.01, seed)
    assert (abs(found.posteriors[0] - exact / exact.sum()) <= 5 * found.errors[0] + 1e-4).all()
    assert abs(found.log_probability - math.log(exact.sum())) <= 5 * found.log_error + 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_question_is_simulated_to_its_error(seed, monkeypatch):
    net, evidence = tangled(seed)
    exact, log = queries.marginals(net.tables, evidence), queries.log_evidence(net.tables, evidence)
    lower_limits(monkeypatch, 10, 10)
    monkeypatch.setattr(particles, "_ROOMS", (16,))
    with pytest.warns(bn.Notice, match="simulated.*standard error") as notices:
        assert np.allclose(queries.marginals(net.tables, evidence, seed=seed), exact, atol=0.02)
        assert np.allclose(queries.joint(net.tables, [2], evidence, 0.002), exact[2], atol=0.008)
        assert abs(queries.log_evidence(net.tables, evidence) - log) < 0.04
        drawn = sampling.sample(net.tables, evidence, 20_000, seed)
    assert len(notices) == 4 and np.allclose(frequencies(drawn), exact, atol=0.025)
    with pytest.raises(bn.LimitError, match="error="):
        sampling.sample(net.tables, evidence, 5, seed, error=0)


def test_the_seed_fixes_a_simulated_answer_on_any_number_of_threads(monkeypatch):
    net, evidence = tangled(0)
    first, other = (simulate(net.tables, *evidence, [(2,)], 0.01, seed) for seed in (1, 2))
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    again = simulate(net.tables, *evidence, [(2,)], 0.01, 1)
    assert first.posteriors[0][0] == again.posteriors[0][0] != other.posteriors[0][0]


def test_impossible_evidence_and_errors_out_of_reach_are_refused(monkeypatch):
    net, evidence = tangled(0)
    lower_limits(monkeypatch, 10, 10)
    with pytest.raises(bn.LimitError, match="cannot reach.*Pass error="):
        queries.marginals(net.tables, evidence, error=1e-7)
    never = evidence._replace(likelihoods=(((3,), np.full(2, -np.inf)),))
    assert queries.log_evidence(net.tables, never) == -math.inf
    with pytest.raises(bn.InputError, match="probability zero"):
        queries.joint(net.tables, [2], never)
    for error in -1, 5, "small", math.nan, None:
        with pytest.raises(bn.InputError, match="error is"):
            queries.joint(net.tables, [2], evidence, error)


def test_wide_rows_are_exact_by_conditioning(monkeypatch):
    net, _ = tangled(1)
    rows = net.sample(3).iloc[:, 16:40]
    whole = net.predict_proba("v0", rows), net.log_probability(rows)
    lower_limits(monkeypatch, 400)
    with warnings.catch_warnings(action="error"):
        assert np.allclose(net.predict_proba("v0", rows), whole[0])
        assert np.allclose(net.log_probability(rows), whole[1])


def test_a_wide_grid_without_evidence_agrees_with_plain_sampling():
    net = grid(24)
    with pytest.warns(bn.Notice, match="simulated"):
        found = net.query("v575")
    assert abs(found["s0"] - (net.sample(50_000)["v575"] == "s0").mean()) < 0.015


def test_evidence_that_no_particle_can_fit_is_refused_early(monkeypatch):
    """Ninety parity checks on a hundred bits leave too few cases to find by chance."""
    monkeypatch.setattr(particles, "MAX_PARTICLE_DRAWS", 2**24)
    monkeypatch.setattr(particles, "_ROOMS", (2**6,))
    rng, tables = np.random.default_rng(0), {i: {0: 0.7, 1: 0.3} for i in range(100)}
    for k in range(100, 190):
        bits = dict.fromkeys(rng.choice(100, 5, replace=False).tolist(), (0, 1))
        tables[k] = bn.function_table([0, 1], bits, lambda *states: sum(states) % 2)
    net = bn.DiscreteNetwork.from_tables(tables)
    with pytest.raises(bn.LimitError, match="Hardly any simulated case"):
        net.query(0, net.sample(1).iloc[0].iloc[100:])
