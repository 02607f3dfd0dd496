"""An arm and a halted policy, in the terms of NeoReal's failures."""

from collections.abc import Iterable

import numpy as np

from neo_arms import words
from neo_arms.description import setup_of
from neo_arms.fence import Fence, workspace
from neo_arms.kinematics import Kinematics
from neo_arms.lease import ArmLink
from neo_arms.status import Status as ArmStatus
from neo_core.poses import Array
from neo_core.rig import Rig
from neo_eval.neoreal.failures import Reading, Verdict
from neo_eval.neoreal.results import Ending
from neo_policy.status import Status as PolicyStatus

# A radian of the tool's turn weighs as much as 0.3 m of travel, as in the bridge's IK.
_WEIGHTS = np.array([1, 1, 1, 0.3, 0.3, 0.3])[:, None]
# By the words in which a bridge or the policy node says why. Any others blame the rig.
_STOPS: dict[str, Ending] = {
    words.FORCED: "collision",
    words.LAGGING: "collision",
    # A protective stop, or the operator's emergency stop.
    words.HALTED: "collision",
    words.CANNOT_FOLLOW: "stuck",
    words.JUMPED: "invalid_action",
    words.NOT_A_NUMBER: "invalid_action",
    words.RELEASED: "takeover",
    words.ON_REQUEST: "takeover",
}


class Gauge:
    def __init__(self, rig: Rig, side: str) -> None:
        self.kinematics, setup = Kinematics.of(rig, side), setup_of(rig, side)
        self.fence = Fence(self.kinematics, setup)
        self._box = workspace(self.kinematics, setup)

    def margins_rad(self, q: Array) -> Array:
        """From the ends to which the bridge lets each joint go."""
        lower, upper = self.fence.target_limits
        return np.minimum(q - lower, upper - q)

    def read(self, arm: ArmLink, target: Array | None) -> Reading:
        """The target is a pose, or joints, or None before the first."""
        q, pose = arm.joints, self.kinematics.pose(arm.joints)
        if target is None or not np.isfinite(target).all():
            target = pose
        elif target.ndim == 1:
            target = self.kinematics.pose(target)
        margins, aim = self.margins_rad(q), target[:3, 3]
        jacobian = _WEIGHTS * self.kinematics.jacobian(q)
        return Reading(
            pose=pose,
            width_m=arm.command_width_m,
            target=target,
            joint=self.kinematics.names[margins.argmin()],
            joint_margin_rad=float(margins.min()),
            outside_m=float(np.linalg.norm(aim - np.clip(aim, *self._box))),
            dexterity_m=float(np.linalg.svd(jacobian, compute_uv=False)[-1]),
            held_back_by=arm.status.limited.removeprefix(words.HELD_BACK) if arm.status else "",
        )


def blame(policy: PolicyStatus, arms: Iterable[ArmStatus | None]) -> Verdict:
    """Whose doing it is that the policy no longer drives."""
    if policy.state != "held":
        return Verdict("takeover", policy.reason or "the policy was stopped from elsewhere")
    if policy.cause == "bad_action":
        return Verdict("invalid_action", policy.reason)
    # An arm's fault goes first, as a crash may also silence a stream.
    reasons = [arm.reason for arm in arms if arm and arm.fault]
    reasons += [policy.reason] * (policy.cause == "arm")
    for reason in reasons if policy.steps else ():
        if ending := next((it for said, it in _STOPS.items() if said in reason), None):
            return Verdict(ending, reason)
    return Verdict("rig_fault", policy.reason)
