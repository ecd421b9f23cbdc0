"""How time and memory grow with the work."""

import subprocess
import sys
import timeit
from pathlib import Path

import pandas as pd
import pytest

import hetcore as hc
from hetcore import comp
from workloads import NETWORK, POINTS, changed


def run_comp(**fields):
    comp.run(comp.Scenario(warmup_ttis=0, **fields), comp.RsrpGap(), threads=1)


GROWING = {
    "stations": lambda n: hc.simulate(changed(side_km=10 * n**0.5), drops=200_000, threads=1),
    "drops": lambda n: hc.simulate(NETWORK, drops=200_000 * n, threads=1),
    "points": lambda n: hc.sweep(NETWORK, pd.concat([POINTS] * n), drops=4096, threads=1),
    "TTIs": lambda n: run_comp(ttis=300 * n),
    "CoMP users": lambda n: run_comp(ttis=300, users=180 * n),
}


@pytest.mark.parametrize("what", GROWING)
def test_ten_times_the_work(note, what):
    once, tenfold = (
        min(timeit.repeat(lambda n=n: GROWING[what](n), number=1, repeat=3)) for n in (1, 10)
    )
    note(f"Ten times the {what} take {tenfold / once:.1f} times as long.")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "call",
    [
        "hc.sweep(NETWORK, POINTS, drops=200, fades=1000)",
        "hc.comp.run(hc.comp.Scenario(ttis=1000), hc.comp.PerUser())",
        "hc.comp.run(hc.comp.Scenario(ttis=10_000), hc.comp.PerUser())",
    ],
)
def test_memory(note, call):
    code = f"""
import re, pathlib
import hetcore as hc
from workloads import NETWORK, POINTS
def kilobytes(name):
    return int(re.search(name + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
before = kilobytes("VmRSS")
{call}
print(kilobytes("VmHWM") - before)
"""
    kilobytes = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    note(f"{call} adds {int(kilobytes) / 1024:.0f} MB to the process.")
