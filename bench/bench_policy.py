"""How long a chunk from Neo's policy takes on one core, with two views and each way of touch."""

import sys
from typing import get_args

import numpy as np
import torch

from measure import Report, cpu_seconds
from neo_learn.neoforce.config import PRESETS
from neo_learn.policy import Runner
from neo_learn.policy.config import Config, Touch
from neo_learn.policy.network import Network
from neo_policy.layout import CONTACT, FORCE, FORCE_VALID, IMAGES, Layout, example_request

REPEATS = 40
IMAGE = {"shape": (126, 224, 3), "dtype": "uint8"}
CLIP = {"offsets": (-3, -2, -1, 0)}


def runner_of(touch: Touch) -> Runner:
    """With the defaults of `neo train policy`. The weights do not bear on the time."""
    inputs = {"observation.eef_pose": {"shape": (10,)}}
    inputs |= {IMAGES + name: IMAGE for name in ("left_wrist_view", "third_view")}
    for finger in ("left_wrist_left", "left_wrist_right"):
        if touch == "neoforce":
            inputs[FORCE + finger] = {"shape": (45, 80, 3)} | CLIP
            inputs[CONTACT + finger] = {"shape": (45, 80), "dtype": "bool"} | CLIP
            inputs[FORCE_VALID + finger] = {"shape": (), "dtype": "bool"} | CLIP
        elif touch != "none":
            inputs[f"{IMAGES}{finger}_tactile"] = IMAGE
    layout = Layout(inputs=inputs, force_unit="N", action={"size": 10, "chunk": 24}, horizon=4)
    encoder = PRESETS["small"].config.encoder if touch == "neoforce" else None
    return Runner(Network(Config(touch=touch, layout=layout, neoforce=encoder)))


def chunk_s(runner: Runner) -> float:
    request, rng = example_request(runner.layout), np.random.default_rng(0)
    for key, value in request.items():
        if key.startswith((IMAGES, FORCE, CONTACT, FORCE_VALID)):
            request[key] = rng.uniform(1, 255, value.shape).astype(value.dtype)
    return float(np.median([cpu_seconds(lambda: runner.infer(request)) for _ in range(REPEATS)]))


def main() -> int:
    report = Report("A chunk from Neo's policy: median CPU time on one core")
    for touch in get_args(Touch):
        report.at_most(f"Touch: {touch}", 1e3 * chunk_s(runner_of(touch)), 50, "ms")
    return report.finish()


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(main())
