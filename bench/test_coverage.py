"""An item is an SINR sample: one fade of one drop of one point."""

import pytest

import hetcore as hc
from workloads import NETWORK, POINTS, changed


def reference(network=NETWORK, drops=200, fades=2):
    return lambda: hc.reference.simulate(network, drops=drops, fades=fades).drops * fades


def gamma_fades(yardsticks):
    return yardsticks["gamma_fades"]


@pytest.mark.parametrize("precoder", ["mf", "zf"])
def test_paper_sweep(race, precoder):
    network = changed(precoder=precoder)
    race(
        lambda threads: hc.sweep(network, POINTS, drops=200, fades=1000, threads=threads),
        1450 * 200 * 1000,
        reference=reference(network),
        baseline=gamma_fades,
        target=5000,
    )


def test_one_network(race):
    race(
        lambda threads: hc.simulate(NETWORK, drops=200, fades=1000, threads=threads),
        200 * 1000,
        reference=reference(),
        baseline=gamma_fades,
        target=300,
    )


@pytest.mark.parametrize(
    "fields",
    [{"precoder": "rzf"}, {"csi_error": 0.1}, {"precoder": lambda channels: channels.conj().mT}],
    ids=["rzf", "csi_error", "function"],
)
def test_pools(race, fields):
    network = changed(**fields)
    race(
        lambda threads: hc.simulate(network, drops=200_000, fades=3, threads=threads),
        200_000 * 3,
        reference=reference(network, drops=50, fades=3),
    )


def test_fresh_drops(race):
    race(
        lambda threads: hc.simulate(NETWORK, drops=1_000_000, fades=1, threads=threads),
        1_000_000,
        reference=reference(fades=1),
        baseline=lambda yardsticks: yardsticks["gamma_drops"],
        target=20,
    )


def test_matrix_engine(race):
    race(
        lambda threads: hc.simulate(NETWORK, drops=256, fades=2, engine="matrix", threads=threads),
        256 * 2,
        reference=reference(),
        baseline=lambda yardsticks: yardsticks["literal_fades"],
        target=15,
    )


def test_sweep_without_shared_draws(race):
    points = hc.sample({"pico.density_per_km2": (1, 30), "path_loss.exponent": (2.5, 5)}, 100)
    race(
        lambda threads: hc.sweep(NETWORK, points, drops=20_000, fades=3, threads=threads),
        100 * 20_000 * 3,
        baseline=gamma_fades,
    )


def test_loaded_network(race):
    network = changed(users_per_km2=30, side_km=6)
    race(
        lambda threads: hc.simulate(network, drops=200_000, fades=24, threads=threads),
        200_000 * 24,
        reference=reference(network, drops=100, fades=24),
        baseline=gamma_fades,
    )


def test_200_thresholds(race):
    thresholds_db = [step / 4 for step in range(-100, 100)]
    race(
        lambda threads: hc.simulate(
            NETWORK, threshold_db=thresholds_db, drops=200_000, fades=3, threads=threads
        ),
        200_000 * 3,
        baseline=gamma_fades,
    )


def test_drops_table(race):
    race(
        lambda threads: hc.drops(NETWORK, 1_000_000, threads=threads),
        1_000_000,
        reference=lambda: len(hc.reference.drops(NETWORK, 400)),
    )
