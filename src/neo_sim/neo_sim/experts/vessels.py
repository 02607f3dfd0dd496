"""The experts for cups, bowls and plates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neo_core.poses import Array, from_parts, inverse
from neo_sim.experts.hand import UP, HandCommand, length, ramp
from neo_sim.tasks.shapes import Cuboid, Vessel
from neo_sim.transforms import pointing, shift, turn

# This press is well under what crushes a cup.
_GENTLE_N = 5.5
# Two hands on one cup turn this far to face each other, or a finger would meet the other's palm.
_VEER_DEG = 35.0
# A cup is tipped this far, by aiming this far ahead of it.
_POUR_RAD, _LEAD_RAD = np.radians(100), np.radians(8)
# A place this far from the middle between the arms is as good as the middle.
_NEAR_MIDDLE_M = 0.05


class _Grasp(NamedTuple):
    """The arguments of `HandCommand.take`."""

    name: str
    pose: Array
    size_m: float
    press_n: float | None
    room_m: float

    def withdraw(self, hand: HandCommand) -> bool:
        return hand.withdraw(self.name, self.pose, self.size_m + self.room_m)


def pour_ball(hand: HandCommand) -> None:
    """Carry the cup over the plate, and turn it about its far lip."""
    world, cup, plate = hand.world, hand.shape("cup", Vessel), hand.shape("plate", Vessel)
    if not hand.take(*_across(hand, "cup", cup.top_m - 0.004, 45)):
        return
    # This frame is at the cup's far lip, with z up the cup and x away from the hand.
    pose, tool = world.pose("cup"), hand.arm.true_pose
    ahead = np.cross(tool[:3, 1], pose[:3, 2])
    ahead /= length(ahead)
    axes = np.column_stack([ahead, np.cross(pose[:3, 2], ahead), pose[:3, 2]])
    lip = from_parts(pose[:3, 3], axes) @ shift(cup.rim_m[0], 0, cup.top_m)
    over = world.pose("plate")[:3, 3] + (-0.01, 0, plate.top_m + cup.top_m + 0.01)
    away_m, tilt_rad = length((over - lip[:3, 3])[:2]), np.arctan2(-lip[2, 0], lip[2, 2])
    tilt_rad = np.clip(tilt_rad + _LEAD_RAD * (2 * ramp(away_m, 0.04, 0.01) - 1), 0, _POUR_RAD)
    # The lip sinks toward the plate as the cup's foot swings up.
    over[2] -= cup.top_m * (tilt_rad / _POUR_RAD) ** 2
    goal = pointing(over, hand.heading_rad(over), np.pi) @ turn("y", tilt_rad) @ inverse(lip) @ tool
    # It rises before it moves across, to clear the plate's rim.
    goal[2, 3] += 0.02 * ramp(away_m, 0.03, 0.06)
    low = ramp(pose[2, 3] - plate.top_m, 0.015, 0.0) * (tilt_rad == 0)
    goal[:2, 3] += low * (hand.pose - goal)[:2, 3]
    hand.move(goal)


def cup_handover(left: HandCommand, right: HandCommand) -> None:
    """Offer the cup between the arms, and set it on the coaster with the other hand."""
    world, cup, coaster = left.world, left.shape("cup", Vessel), left.shape("coaster", Cuboid)
    giving = _across(left, "cup", cup.top_m - 0.004, 30, -_VEER_DEG)
    taking = _across(right, "cup", 0.024, 60, _VEER_DEG)
    rest = right.upright_at("cup", (world.pose("coaster") @ shift(z=coaster.top_m))[:3, 3])
    is_met = length((right.pose - world.pose("cup"))[:3, 3]) < 0.12
    offered = left.upright_at("cup", (*_between(left, right, "cup", is_met), 0.05))
    if right.has_placed("cup", rest):
        giving.withdraw(left)
        taking.withdraw(right)
    elif right.holds("cup"):
        if right.take(*taking) and giving.withdraw(left):
            right.insert("cup", rest, 0.0, 0.004)
    elif left.take(*giving):
        left.funnel(left.tool_for("cup", offered), UP, 0.005, 0.01)
        if length((offered - world.pose("cup"))[:3, 3]) < 0.015:
            right.take(*taking)
        else:
            right.move(right.start)


def stack_cups(left: HandCommand, right: HandCommand) -> None:
    """Set one cup between the arms, and lower the other into it."""

    def grasp(hand: HandCommand, name: str) -> _Grasp:
        return _across(hand, name, hand.shape(name, Vessel).top_m - 0.004, 30)

    _stack(left, right, grasp)


def stack_by_the_rim(left: HandCommand, right: HandCommand) -> None:
    """Set one bowl or plate between the arms, and lower the other into it."""
    _stack(left, right, _by_the_rim)


def _stack(
    left: HandCommand, right: HandCommand, grasp: Callable[[HandCommand, str], _Grasp]
) -> None:
    world, shape = left.world, left.shape("lower", Vessel)
    lower, upper = grasp(left, "lower"), grasp(right, "upper")
    is_down, is_ready = world.pose("lower")[2, 3] < 0.008, False
    spot = left.upright_at("lower", (*_between(left, right, "lower", is_down), 0.0))
    if left.has_placed("lower", spot):
        is_ready = lower.withdraw(left)
    elif left.take(*lower):
        left.insert("lower", spot, 0.0, 0.004)
    floor = world.pose("lower") @ shift(z=shape.foot_m[1])
    seat = right.upright_at("upper", floor[:3, 3])
    if right.has_placed("upper", seat):
        upper.withdraw(right)
    elif right.take(*upper):
        if is_ready:
            right.insert("upper", seat, shape.top_m - shape.foot_m[1], 0.003)
        else:
            x, y, _ = world.task.objects["upper"].xyz_m
            right.move(right.tool_for("upper", right.upright_at("upper", (x, y, shape.top_m))))


def unstack_cup(left: HandCommand, right: HandCommand) -> None:
    """Hold the lower cup down, and pull the upper one straight out."""
    cup = left.shape("upper", Vessel)
    upper = _across(left, "upper", cup.top_m - 0.004, 30, -_VEER_DEG)
    _unstack(left, right, upper, _across(right, "lower", 0.027, 58, _VEER_DEG), 0.0)


def unstack_bowl(left: HandCommand, right: HandCommand) -> None:
    """Hold the lower bowl down, and lift the upper one away from the hand that leans over it."""
    _unstack(left, right, _by_the_rim(left, "upper"), _by_the_rim(right, "lower"), 0.025)


def _unstack(
    left: HandCommand, right: HandCommand, upper: _Grasp, lower: _Grasp, aside_m: float
) -> None:
    if not all([left.take(*upper), right.take(*lower)]):
        return
    world, shape = left.world, left.shape("lower", Vessel)
    (x, y, floor_m), height_m = world.pose("lower")[:3, 3], world.pose("upper")[2, 3]
    raised_m, heading = height_m - floor_m - shape.foot_m[1], right.heading_rad((x, y, 0))
    aside_m *= ramp(raised_m, 0.01, shape.top_m - shape.foot_m[1])
    # It starts gently, while the fit is still tight.
    next_m = min(height_m + 0.004 + 0.012 * ramp(raised_m, 0.004, 0.012), shape.top_m + 0.02)
    place_m = x + aside_m * np.cos(heading), y + aside_m * np.sin(heading), next_m
    left.move(left.tool_for("upper", left.upright_at("upper", place_m)))


def _across(
    hand: HandCommand, name: str, height_m: float, tilt_deg: float, veer_deg: float = 0.0
) -> _Grasp:
    """Return a gentle grasp around a cup."""
    cup = hand.shape(name, Vessel)
    pose = hand.grasp_of(name, height_m, tilt_deg, cup.sides, veer_deg)
    size_m = 2 * cup.radius_m(min(height_m + 0.012, cup.top_m))
    return _Grasp(name, pose, size_m, _GENTLE_N, 0.014)


def _by_the_rim(hand: HandCommand, name: str) -> _Grasp:
    """Return a pinch of the wall where it is nearest the arm, with the fingers along it."""
    shape, way = hand.shape(name, Vessel), -1 if hand.side == "left" else 1
    # This side keeps the wrists apart, and eases the quarter turn that they take.
    toward = hand.grasp_of(name, 0.0, 180, shape.sides, way * 180 / shape.sides)
    rim = toward @ pointing((-shape.rim_m[0], 0, shape.top_m), 0, shape.lean_rad)
    pose = rim @ shift(-shape.wall_m / 2, 0, 0.001) @ turn("z", way * np.pi / 2)
    return _Grasp(name, pose, shape.wall_m, None, 0.006)


def _between(left: HandCommand, right: HandCommand, name: str, is_settled: bool) -> Array:
    """Return x and y midway between the arms, a little nearer than where the object starts.

    A wrist camera cannot find that point on a bare table. So an object that a policy has settled
    near it stays there, or the corrections would teach moves that nothing in sight explains.
    """
    y = (left.arm.kinematics.base[1, 3] + right.arm.kinematics.base[1, 3]) / 2
    middle = np.array([left.world.task.objects[name].xyz_m[0] - 0.03, y])
    place = left.world.pose(name)[:2, 3]
    return place if is_settled and length(place - middle) < _NEAR_MIDDLE_M else middle
