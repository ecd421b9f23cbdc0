"""The first paper's study, which most benchmarks start from."""

from pathlib import Path

import hetcore as hc

_STUDY = hc.Study.load(Path(__file__).parents[1] / "examples" / "paper_sweep.toml")

NETWORK = _STUDY.network
BOUNDS = _STUDY.sweep.sample
POINTS = _STUDY.points()


def changed(**fields):
    return NETWORK.model_copy(update=fields)
