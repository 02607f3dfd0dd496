"""An expert for each task. A new one is a file here and an entry in `EXPERTS`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neo_arms import ik
from neo_core.errors import NeoError
from neo_core.files.schema import suggest
from neo_core.poses import Array, interpolate, to_vector
from neo_observe.keys import EEF_ACTION
from neo_sim.experts import fitting, grasp_chip, plug_usb, vessels
from neo_sim.experts.hand import Feel, HandCommand, length
from neo_sim.experts.nudges import Nudges
from neo_sim.physics.world import World
from neo_sim.transforms import shift

__all__ = ["EXPERTS", "Expert", "HandCommand", "Style"]

# It is called once a step with the task's hands, left first, and changes their commands.
Controller = Callable[..., object]

_LEAST_STEP_M = 1.1 * ik.TRACKED_M

EXPERTS: dict[str, Controller] = {
    "grasp_chip": grasp_chip.grasp_chip,
    "plug_usb": plug_usb.plug_usb,
    "unplug_and_plug_charger": fitting.unplug_and_plug_charger,
    "place_gears": fitting.place_gears,
    "insert_screw": fitting.insert_screw,
    "pour_ball": vessels.pour_ball,
    "cup_handover": vessels.cup_handover,
    "stack_cups": vessels.stack_cups,
    "stack_bowls": vessels.stack_by_the_rim,
    "stack_plates": vessels.stack_by_the_rim,
    "unstack_cup": vessels.unstack_cup,
    "unstack_bowl": vessels.unstack_bowl,
}

# An aim by sight is off by up to this share of the greatest offset of a grasp.
_AIM_SHARE = 0.4


@dataclass(frozen=True)
class Style:
    """The ways in which an expert falls short of a flawless machine.

    Attributes:
        nudge_m: The size of the pushes that take a moving hand off its course.
        offset_m: The most by which a grasp is off its best place, along each side of the pads.
        pace: The share of its own speed at which the expert moves.
    """

    nudge_m: float = 0.0
    offset_m: float = 0.0
    pace: float = 1.0


class Expert:
    """The expert of a world's present episode.

    Args:
        world: A world that has just been reset.
        feel: Returns each finger's present force field, by its stream's name. Only the experts
            that work by touch call it.
        controller: Replaces the task's own.
    """

    def __init__(
        self,
        world: World,
        feel: Feel = dict,
        style: Style = Style(),
        controller: Controller | None = None,
    ) -> None:
        name, controller = world.task.name, controller or EXPERTS.get(world.task.name)
        if not controller:
            raise NeoError(f"no expert for a task named '{name}'; {suggest(name, list(EXPERTS))}")
        self._controller, self._pace = controller, style.pace
        self._hands = [HandCommand(world, side, feel) for side in world.arms]
        rng = np.random.default_rng([world.seed, 1])
        for hand in self._hands:
            x, z, *aim_m = style.offset_m * rng.uniform(-1, 1, 4)
            hand.offset, hand.aim_error = shift(x, 0, z), shift(*np.multiply(aim_m, _AIM_SHARE))
        self._nudges = [Nudges(style.nudge_m, rng) for _ in self._hands]
        self._owed: dict[HandCommand, float] = {}
        # If the last action held a push, this is that action without it.
        self.meant: dict[str, Array] | None = None

    def act(self) -> dict[str, Array]:
        """Return the action for the world's present state, whoever brought that about."""
        for hand in self._hands:
            hand.begin_step()
        self._controller(*self._hands)
        clean, nudged = [], []
        for hand, nudges in zip(self._hands, self._nudges, strict=True):
            last, last_m = hand.arm.sent_pose, hand.arm.sent_width_m
            pose = hand.pose if self._pace == 1 else self._slowed(hand)
            width_m = last_m + (hand.width_m - last_m) * self._pace
            push, wider_m = nudges(length((pose - last)[:3, 3]), width_m - last_m)
            clean.append(np.append(to_vector(pose), width_m))
            nudged.append(np.append(to_vector(pose @ push), width_m + wider_m))
        self.meant = None if np.array_equal(clean, nudged) else {EEF_ACTION: np.concatenate(clean)}
        return {EEF_ACTION: np.concatenate(nudged)}

    def _slowed(self, hand: HandCommand) -> Array:
        """Return the paced step. Steps that inverse kinematics would ignore add up first."""
        last, share = hand.arm.sent_pose, self._owed.pop(hand, 0.0) + self._pace
        if share < 1 and share * length((hand.pose - last)[:3, 3]) < _LEAST_STEP_M:
            self._owed[hand] = share
            return last
        return interpolate(last, hand.pose, share)
