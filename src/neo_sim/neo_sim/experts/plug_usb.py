"""The expert of Plug USB. It sees the dark opening, and feels where the port lies in it."""

import numpy as np

from neo_core.poses import Array, from_parts, interpolate, inverse
from neo_sim.experts.hand import UP, HandCommand, error, length, ramp
from neo_sim.tasks.shapes import Plug, Socket
from neo_sim.transforms import shift

# The push that finds the port's chamfer, and the push that takes the plug home.
_PROBE_N, _HOME_N = 1.8, 3.5
# Travel in a step for each newton, down and sideways, and the longest such step.
_PRESS_M_N, _GIVE_M_N, _MAX_STEP_M = 4.5e-5, 1e-4, 2e-4
# The longest step down, in search of the chamfer and on the way home. The plug jams 0.8 mm after
# the first touch, and a policy whose replies come late moves blindly for half a second.
_PROBE_STEP_M, _HOME_STEP_M = 4e-5, 1.2e-4
# The plug catches at the foot of the chamfer, and then drops in at a moment that nobody can
# foresee. So the hand's motion changes only this far below, and in the port it bears a light side
# load. A policy that expected the drop too early would otherwise press on, and jam the plug.
_HOME_FROM_M, _HOME_BY_M, _BORNE_N = 0.0012, 0.002, 1.0
# The hand goes by touch from this height over the opening, and this near its middle.
_FEEL_FROM_M, _FEEL_WITHIN_M = 0.001, 0.004
_SQUARING = 0.03


def plug_usb(hand: HandCommand) -> None:
    """Carry the plug to the middle of the opening, press, and give way to the chamfer."""
    world, hand.is_careful = hand.world, True
    plug, housing = hand.shape("plug", Plug), hand.shape("housing", Socket)
    if not hand.take("plug", hand.grasp_of("plug", plug.top_m - 0.014, 20), plug.body_m[1]):
        return
    mouth = world.pose("housing") @ shift(z=housing.top_m)
    off_m, height_m = error(world.pose("plug"), mouth)
    is_inside = height_m < -0.0003 and off_m < housing.slot_m[1] / 2
    if is_inside or (height_m < _FEEL_FROM_M and off_m < _FEEL_WITHIN_M):
        _feel_way_in(hand, mouth, -height_m)
    else:
        # The last millimetres are slow, since a policy knows their number only roughly.
        speed_m_s = min(0.002 + 2.5 * max(height_m, 0) + 0.16 * ramp(off_m, 0.002, 0.02), 0.16)
        hand.funnel(hand.tool_for("plug", hand.aim_error @ mouth), UP, 0.014, 0.002, speed_m_s)


def _feel_way_in(hand: HandCommand, mouth: Array, depth_m: float) -> None:
    world = hand.world
    load_n = hand.load_n() + UP * world.weight_n("plug")
    side_n, push_n = load_n[:2], load_n[2]
    inside_m = depth_m - hand.shape("port", Socket).chamfer_m
    homing = ramp(inside_m, _HOME_FROM_M, _HOME_BY_M)
    limit_n = _PROBE_N + (_HOME_N - _PROBE_N) * homing
    most_m = _PROBE_STEP_M + (_HOME_STEP_M - _PROBE_STEP_M) * homing
    borne_n = _BORNE_N * ramp(inside_m, 0.0003, 0.0006)
    side_m = (side_n - np.clip(side_n, -borne_n, borne_n)) * _GIVE_M_N
    # On the flat beside the chamfer nothing pushes sideways, and the way in is toward the middle.
    if flat := ramp(depth_m, 0.0003, 0.0001) * ramp(push_n, 0.1, 0.5):
        inward = (mouth - world.pose("plug"))[:2, 3]
        side_m = side_m + flat * (inward * 1e-4 / max(length(inward), 1e-4) - side_m)
    step_m = np.append(side_m, max((push_n - limit_n) * _PRESS_M_N, -most_m))
    # A plug that is turned by two degrees wedges in the port, so the hand keeps it square.
    plug = world.pose("plug")
    squarer = interpolate(plug, from_parts(plug[:3, 3], mouth[:3, :3]), _SQUARING)
    hand.pose = squarer @ inverse(plug) @ hand.pose
    hand.shift(np.clip(step_m, -_MAX_STEP_M, _MAX_STEP_M))
