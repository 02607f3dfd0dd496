"""A scripted expert for each task."""

from collections.abc import Callable

import numpy as np

from neo_core.errors import NeoError
from neo_core.poses import Array, to_vector
from neo_core.schema import suggest
from neo_sim.experts import by_touch, fitting, vessels
from neo_sim.experts.motion import Fields, Hand, Script
from neo_sim.experts.nudges import Nudges
from neo_sim.physics.world import World

_BY_TOUCH = (by_touch.grasp_chip, by_touch.plug_usb)
_BY_SIGHT = (
    fitting.unplug_and_plug_charger,
    fitting.place_gears,
    fitting.insert_screw,
    vessels.pour_ball,
    vessels.cup_handover,
    vessels.stack_cups,
    vessels.stack_bowls,
    vessels.stack_plates,
    vessels.unstack_cup,
    vessels.unstack_bowl,
)
_SCRIPTS: dict[str, Callable[..., Script]] = {
    script.__name__: script for script in (*_BY_TOUCH, *_BY_SIGHT)
}


class Expert:
    """For one episode: make it after the world's reset. `script` replaces the task's own."""

    def __init__(
        self, world: World, script: Callable[..., Script] | None = None, nudge_m: float = 0.0
    ) -> None:
        name, script = world.task.name, script or _SCRIPTS.get(world.task.name)
        if not script:
            raise NeoError(f"no expert for a task named '{name}'; {suggest(name, list(_SCRIPTS))}")
        self._hands = [Hand(world, side) for side in world.arms]
        self._script = script(*self._hands)
        rng = np.random.default_rng([world.seed, 1])
        self._nudges = [Nudges(nudge_m, rng) for _ in self._hands]
        self.needs_touch = script in _BY_TOUCH

    @property
    def meant(self) -> dict[str, Array]:
        """The last action, without its nudges."""
        return _action([(hand.pose, hand.width_m) for hand in self._hands])

    def act(self, fields: Fields) -> dict[str, Array]:
        """The next action. `fields` has each finger's force field, by a name like its topic's."""
        before = [(hand.pose[:3, 3], hand.width_m) for hand in self._hands]
        for hand in self._hands:
            hand.fields = fields
        next(self._script, None)
        targets = []
        for hand, nudges, (xyz_m, width_m) in zip(self._hands, self._nudges, before, strict=True):
            travel_m = float(np.linalg.norm(hand.pose[:3, 3] - xyz_m))
            hand.nudge, wider_m = nudges(travel_m, hand.width_m - width_m)
            targets.append((hand.pose @ hand.nudge, hand.width_m + wider_m))
        return _action(targets)


def _action(targets: list[tuple[Array, float]]) -> dict[str, Array]:
    rows = [np.append(to_vector(pose), width_m) for pose, width_m in targets]
    return {"action.eef_pose": np.concatenate(rows)}
