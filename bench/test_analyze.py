"""The time of one curve by theory, with its ASE. The target is 50 ms."""

import numpy as np
import pytest

import hetcore as hc


@pytest.mark.parametrize("antennas", [256, 65_536])
@pytest.mark.parametrize("thresholds", [41, 200])
@pytest.mark.parametrize("precoder", ["mf", "zf"])
def test_curve(benchmark, note, precoder, thresholds, antennas):
    network = hc.Network(
        tiers={
            "macro": hc.Tier(density_per_km2=1, power_dbm=46, antennas=antennas, users=16),
            "pico": hc.Tier(density_per_km2=3, power_dbm=31, antennas=8, users=4, bias_db=6),
            "femto": hc.Tier(density_per_km2=20, power_dbm=20, antennas=2, users=2),
        },
        precoder=precoder,
    )
    benchmark(hc.analyze, network, threshold_db=np.linspace(-10, 30, thresholds))
    note(
        f"analyze, {precoder}, {antennas:,} antennas, {thresholds} thresholds: "
        f"{1000 * benchmark.stats.stats.min:.1f} ms"
    )
