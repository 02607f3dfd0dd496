"""A handheld rig whose two fingers replay given images, through `neo up` to one take."""

import time

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from neo_record.nodes.client import recorder_client
from support.demonstrations import demonstration
from support.ros import NEO, process, record_take

_MARGIN_S = 0.2


def write_rig(folder, fingers, period_s):
    """`fingers` has each one's JPEGs, which fill the period. The hand's motion is simulated."""
    shown = demonstration(1, size=(160, 90), pace=period_s / 7, waits_s=(0, 0, 0.3, period_s))
    wrist, pose, width = (shown.streams[f"left/{it}"] for it in ("wrist", "pose", "gripper"))
    turns = Rotation.from_matrix(pose.values[:, :3, :3]).as_quat()
    np.savetxt(folder / "pose", np.column_stack([pose.times_s, pose.values[:, :3, 3], turns]))
    np.savetxt(folder / "gripper", np.column_stack([width.times_s, width.values]))
    rates_hz = dict.fromkeys(("pose", "gripper"), round(1 / np.diff(pose.times_s).mean()))
    for name, jpegs in (fingers | {"wrist": wrist.values[: round(30 * period_s)]}).items():
        (folder / name).mkdir()
        rates_hz[name] = len(jpegs) / period_s
        for number, jpeg in enumerate(jpegs):
            (folder / name / f"{number}.jpg").write_bytes(jpeg)
    hand = {
        name: {"device": {"driver": "replay", "source": name}, "rate_hz": rate_hz}
        for name, rate_hz in rates_hz.items()
    }
    rig = {"name": "replayed", "hands": {"left": hand}, "replay_period_s": period_s}
    (folder / "rig.yaml").write_text(yaml.safe_dump(rig))
    return folder / "rig.yaml"


def record_one_period(rig, period_s, is_ready=lambda: True):
    """Returns the folder of bags. The take leaves out the seam of the loop."""
    bags = rig.with_name("bags")
    with process(*NEO, "up", rig, "--task", "grasp", "--bags", bags), recorder_client() as client:
        assert client.spin(90, lambda: client.status and not client.status.obstacles and is_ready())
        client.connect(30)
        client.spin((_MARGIN_S - time.time()) % period_s)
        record_take(client, period_s - 4 * _MARGIN_S)
    return bags
