"""The way home: planned by MoveIt where it is installed, or a straight line if the rig allows."""

import json
import subprocess
import sys
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml

from neo_arms.adapters import Names, by_name
from neo_arms.bridge import Bridge
from neo_arms.fence import Fence
from neo_core import poses
from neo_core.errors import NeoError
from neo_core.poses import Array

_PLANNING_TIMEOUT_S = 60
_WORKER = [sys.executable, "-m", "neo_arms.nodes.moveit_plan"]


def has_moveit() -> bool:
    return find_spec("moveit") is not None


def straight_path(bridge: Bridge) -> list[Array]:
    if not bridge.setup.straight_home:
        raise NeoError(
            "MoveIt (moveit_py) is not installed, so no path can be checked for collisions; "
            "install it, or allow a straight joint line with arm.straight_home in the rig"
        )
    return [bridge.senses.q, np.clip(bridge.kinematics.home, *bridge.fence.target_limits)]


def check_path(fence: Fence, path: list[Array], neighbour: Array | None) -> None:
    """Refuse now what the bridge would stop halfway. MoveIt knows nothing of the workspace."""
    legs = [np.linspace(a, b, 2 + int(np.abs(b - a).max() / 0.05)) for a, b in pairwise(path)]
    fence.start(path[0])
    if legs and (obstacle := fence.admit(np.vstack(legs), path[0], 0, neighbour)):
        raise NeoError(f"the way home would meet {obstacle.name}; move the arm clear first")


def moveit_request(bridge: Bridge, names: Names) -> dict[str, Any]:
    """All that the planner needs, as plain data. Obstacles are in the frame of the arm's base."""
    arm, setup = bridge.kinematics, bridge.setup
    if not (group := names.moveit_group):
        raise NeoError(
            f"arm {bridge.arm.name} has no MoveIt group; set arm.moveit.group in the rig"
        )
    # Just under the base, or the base's own mesh would touch it.
    table = poses.from_parts([*arm.base[:2, 3], bridge.fence.table_m - 0.06], np.eye(3))
    shapes = [("box", [4 * arm.reach_m, 4 * arm.reach_m, 0.1], table)]
    for capsule in () if bridge.senses.neighbour is None else bridge.senses.neighbour:
        start, end, radius = capsule[:3], capsule[3:6], float(capsule[6])
        centres = np.linspace(start, end, 2 + int(np.linalg.norm(end - start) / radius))
        size = [radius + setup.clearance_m]
        shapes += [("sphere", size, poses.from_parts(centre, np.eye(3))) for centre in centres]
    to_base = poses.inverse(arm.base)
    # MoveIt refuses a start that is past a limit by any amount.
    start = np.clip(bridge.senses.q, *bridge.fence.target_limits)
    return {
        "namespace": names.namespace,
        "group": group,
        "frame": names.prefix + arm.root,
        "start": dict(zip(names.joints, start.tolist(), strict=True)),
        "goal": dict(zip(names.joints, arm.home.tolist(), strict=True)),
        "shapes": [
            {"kind": kind, "size": size, **poses.Transform.of(to_base @ pose).dump()}
            for kind, size, pose in shapes
        ],
        "parameters": _parameters(bridge, names),
    }


def write_request(folder: Path, request: dict[str, Any]) -> None:
    # moveit_py's own `config_dict` is lost on a node in a namespace.
    parameters = {"/**": {"ros__parameters": request["parameters"]}}
    (folder / "parameters.yaml").write_text(yaml.safe_dump(parameters))
    (folder / "request.json").write_text(json.dumps(request))


def planned_path(request: dict[str, Any]) -> list[Array]:
    """From a process of its own, where MoveIt can neither stall nor crash the control loop."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_request(folder, request)
        try:
            subprocess.run([*_WORKER, name], timeout=_PLANNING_TIMEOUT_S, check=False)
            answer = json.loads((folder / "answer.json").read_text())
        except (subprocess.TimeoutExpired, OSError, ValueError):
            raise NeoError("MoveIt ended without a plan; see the bridge's output") from None
    if "error" in answer:
        raise NeoError(f"MoveIt: {answer['error']}")
    points = [by_name(answer["names"], point, list(request["goal"])) for point in answer["points"]]
    path = [point for point in points if point is not None]
    if not path or np.abs(path[-1] - list(request["goal"].values())).max() > 0.02:
        raise NeoError(
            f"MoveIt's plan does not end at home; is '{request['group']}' the whole arm?"
        )
    return path


def _parameters(bridge: Bridge, names: Names) -> dict[str, Any]:
    # Timing is the limiter's job, but MoveIt fails without these.
    limits = {
        name: {"has_acceleration_limits": True, "max_acceleration": float(limit)}
        for name, limit in zip(names.joints, bridge.limiter.max_acceleration, strict=True)
    }
    before = ("ValidateWorkspaceBounds", "CheckStartStateBounds", "CheckStartStateCollision")
    after = ("AddTimeOptimalParameterization", "ValidateSolution")
    parameters: dict[str, Any] = {
        "robot_description_planning": {"joint_limits": limits},
        "planning_pipelines": {"pipeline_names": ["ompl"]},
        "ompl": {
            "planning_plugins": ["ompl_interface/OMPLPlanner"],
            "request_adapters": [f"default_planning_request_adapters/{name}" for name in before],
            "response_adapters": [f"default_planning_response_adapters/{name}" for name in after],
        },
        "plan_request_params": {
            "planning_pipeline": "ompl",
            "planning_time": 5.0,
            "planning_attempts": 5,
            "max_velocity_scaling_factor": 0.1,
            "max_acceleration_scaling_factor": 0.1,
        },
    }
    if srdf := bridge.setup.moveit.srdf:
        try:
            parameters["robot_description_semantic"] = srdf.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError):
            raise NeoError(f"{srdf}: cannot be read as text; check arm.moveit.srdf") from None
    return parameters
