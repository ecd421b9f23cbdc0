"""An item is one drop of one pixel, with its three fades."""

import numpy as np

import hetcore as hc
from hetcore.coverage.maps import DEFAULT_DROPS


def test_map_of_1000_sites(race):
    sites_km = np.random.default_rng(0).uniform(0, 15, (1000, 2))
    macro = {"sites": sites_km, "power_dbm": 46, "height_m": 25}
    network = hc.Network(tiers={"macro": macro}, area={"x_km": (0, 15), "y_km": (0, 15)})
    race(
        lambda threads: hc.coverage_map(network, pixels=200, threads=threads),
        200 * 200 * DEFAULT_DROPS,
        reference=lambda: (
            hc.reference.coverage_map(network, pixels=4).coverage.size * DEFAULT_DROPS
        ),
        target=25,
    )
