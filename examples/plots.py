"""Draw a deployment, coverage curves and a sweep into the current folder."""

from pathlib import Path

import numpy as np

import hetcore as hc

network = hc.load(Path(__file__).with_name("network.toml"))
hc.plot.deployment(network).savefig("deployment.png")

thresholds_db = np.arange(-10, 31)
results = {
    precoder.upper(): hc.simulate(
        network.model_copy(update={"precoder": precoder}), threshold_db=thresholds_db, drops=2000
    )
    for precoder in ("mf", "zf")
}
hc.plot.coverage(results).savefig("coverage.png")

points = hc.grid({"macro.antennas": range(32, 257, 16), "macro.users": range(2, 33, 2)})
table = hc.sweep(network, points)
hc.plot.sweep(table, "macro.antennas", "macro.users", value="ase").savefig("sweep.png")
