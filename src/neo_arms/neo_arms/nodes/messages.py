"""Conversions that the bridge and its clients share."""

import pinocchio as pin
from geometry_msgs.msg import PoseStamped

from neo_core.poses import Array

GRIPPER = "gripper"


def xyz_xyzw(message: PoseStamped) -> list[float]:
    at, turn = message.pose.position, message.pose.orientation
    return [at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w]


def set_pose(message: PoseStamped, pose: Array) -> PoseStamped:
    at, turn = message.pose.position, message.pose.orientation
    at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = pin.SE3ToXYZQUAT(pin.SE3(pose)).tolist()
    return message
