"""A take whose cameras see the tool's motion, each after a known delay."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from support import bags

SIZE = 160, 90
LATENCIES_S = {"left/wrist": 0.125, "left/tactile_left": 0.043, "third_view": -0.02}
# The wrist camera is mounted askew, which the calibration is not told.
MOUNT = Rotation.from_euler("xyz", [0.4, 0.2, 1.1]).as_matrix()
K = np.array([[120, 0, 80], [0, 120, 45], [0, 0, 1.0]])
WALL = bags.numbered_image("wall", 0, (600, 600))
GEL = bags.numbered_image("gel", 0, SIZE)


def tool(time_s):
    pose = np.eye(4)
    turn = 0.12 * np.sin(np.array([3.1, 4.3, 2.2]) * time_s) + 0.04 * np.sin(7.3 * time_s)
    pose[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    pose[:3, 3] = 0.04 * np.sin(np.array([2.7, 5.1, 1.3]) * time_s + 1)
    return pose


def width(time_s):
    return 0.03 + 0.02 * np.sin(4 * time_s + np.sin(1.3 * time_s))


def image(name, number, time_s):
    pose = tool(time_s)
    if name == "left/wrist":  # A wall, 0.5 m ahead.
        to_camera = (pose[:3, :3] @ MOUNT).T
        wall = np.c_[MOUNT[:, :2] * 0.003, MOUNT @ [-0.9, -0.9, 0.5] - pose[:3, 3]]
        seen = cv2.warpPerspective(WALL, K @ to_camera @ wall, SIZE)
    elif name == "third_view":
        seen, (x, y) = WALL[200:290, :160].copy(), pose[:2, 3] * 500 + (80, 45)
        moved = cv2.warpAffine(GEL[20:70, :50], np.array([[1, 0, x - 25], [0, 1, y - 25]]), SIZE)
        seen = np.where(moved > 0, moved, seen)
    else:
        y, x = np.mgrid[-45:45, -80:80].astype(np.float32)
        bulge = 1 - (max(0.025 - width(time_s), 0) * 40) ** 1.5 * np.exp(-(x**2 + y**2) / 900) / 2
        seen = cv2.remap(GEL, (x * bulge + 80).astype("f4"), (y * bulge + 45).astype("f4"), 1)
    noise = np.random.default_rng(number).normal(0, 2, (*SIZE[::-1], 1))
    return (seen + noise).clip(0, 255).astype(np.uint8)


def follow(recording, pose_at, width_at):
    """Have the hand move as these functions of time say. Both of its streams are at 100 Hz."""
    for k, (pose, grip) in enumerate(
        zip(recording["left/pose"], recording["left/gripper"], strict=True)
    ):
        pose.make = lambda stamp, k=k: bags.pose_stamped(pose_at(k / 100), stamp)
        grip.make = lambda stamp, k=k: bags.joint_state({"gripper": width_at(k / 100)}, stamp)
    return recording


def delayed_take(seconds):
    rig = bags.make_rig({"tactile_right": None, "wrist": {"latency_s": 0.05}}, third_view={})
    recording = bags.Recording(rig, seconds, image=image)
    for name, latency_s in LATENCIES_S.items():
        for sent in recording[name]:
            late_ns = round(latency_s * 1e9) - rig.stream(name).latency_ns
            sent.stamp_ns, sent.arrival_ns = sent.stamp_ns + late_ns, sent.arrival_ns + late_ns
    return follow(recording, tool, width)
