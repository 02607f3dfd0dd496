"""A policy in training: its normalisation, the augmentation of its inputs, and its loss."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from neo_core.errors import NeoError
from neo_data.reading.actions import EEF_ACTION
from neo_learn.policy import motion, vision
from neo_learn.policy.motion import by_hand
from neo_learn.policy.network import STATE, TOUCH, WORDS, Batch, PolicyNetwork, upright, words
from neo_learn.training import Rows
from neo_learn.training.feeds import PRIORITY, ROWS_AT_ONCE
from neo_learn.training.reading import DEMONSTRATED
from neo_policy.layout import COMMAND, EEF_POSE, FORCE, FORCE_VALID

_CAMERA_LIGHT, _GEL_LIGHT = 0.03, 0.01
# A chunk's first steps are the ones that are taken, so its last counts this much less.
_LAST_STEP_WEIGHT = 0.25
# A command that differs from the action before it by more than this came from someone else.
_SAME_COMMAND = 1e-5
_VALIDATION_ROWS, _STATISTICS_ROWS, _TOUCH_ROWS = 2048, 20_000, 1024
_LEAST_PRIORITY = 0.2
_CHUNK, _WEIGHT = "chunk", "chunk_weight"


class PolicyLearner(nn.Module):
    """Gives the loss of a network on a batch.

    Args:
        tasks: The texts that a batch's `task_index` counts.
        shift_px: The most by which a camera's image is shifted.
        policy_weight: The weight of the rows that neither a person nor an expert drove.
    """

    tasks: Tensor
    step_weights: Tensor

    def __init__(
        self,
        network: PolicyNetwork,
        tasks: Sequence[str],
        shift_px: int = 0,
        policy_weight: float = 0,
    ) -> None:
        super().__init__()
        self.network, self._shift_px, self._policy_weight = network, shift_px, policy_weight
        self._forces = [key for key in network.config.layout.inputs if key.startswith(FORCE)]
        self._raw_gels = [key for key in network.gels if key not in network.measured_gels]
        self.register_buffer("tasks", torch.stack([words(task) for task in tasks]), False)
        weights = torch.linspace(1, _LAST_STEP_WEIGHT, network.config.layout.action.chunk)
        self.register_buffer("step_weights", weights, False)

    @torch.no_grad()
    def fit_normalisation(self, rows: Rows) -> None:
        """Set the network's scales of motion, width and force from the rows to train on."""
        network = self.network
        keys = [EEF_POSE, f"{EEF_POSE}_mask", COMMAND, f"{COMMAND}_mask", EEF_ACTION, DEMONSTRATED]
        collected = rows.collect(keys, _STATISTICS_ROWS)
        some = {key: values.to(self.tasks.device) for key, values in collected.items()}
        is_learned = self._driver_weights(some)[:, :1] > 0
        if not (used := motion.hands_present(some) & is_learned).any():
            raise NeoError(
                "no row was driven by a person or an expert; add demonstrations or corrections, "
                "or give --policy-weight to imitate the recorded policy"
            )
        network.code.fit(self._increments(some)[:, 0][used])
        network.usual_width_m.copy_(by_hand(some[EEF_POSE])[..., -1][used].median())
        if (on_arm := used & some[f"{COMMAND}_mask"][:, None]).any():
            network.usual_upright.copy_(upright(by_hand(some[EEF_POSE]))[on_arm].median(0).values)
        if network.forces:
            batches = map(self.precomputed, rows.scan(ROWS_AT_ONCE, _TOUCH_ROWS))
            measured = [batch[TOUCH + side] for batch in batches for side in network.touching]
            network.forces.fit(torch.cat(measured))

    @torch.no_grad()
    def precomputed(self, batch: Batch) -> dict[str, Tensor]:
        """Return what stays the same for a row throughout training: features, targets, weights."""
        features = self.network.features(_present(batch))
        with torch.autocast(batch[EEF_POSE].device.type, enabled=False):
            chunk = self.network.code(self._increments(batch))
        weight = self._step_weights(batch)[..., None] * motion.hands_present(batch)[:, None]
        # Slow rows are many and alike, while the few quick ones of a reach must teach vision.
        speed = (chunk[:, 0].abs().mean(-1) * weight[:, 0]).amax(1)
        priority = (speed + _LEAST_PRIORITY) * weight.flatten(1).any(1)
        return features | {_CHUNK: chunk, _WEIGHT: weight, PRIORITY: priority}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the `loss`. A batch may hold its `precomputed` values already."""
        batch = {**batch, WORDS: self.tasks[batch["task_index"]]}
        if STATE not in batch:
            batch |= self.precomputed(batch)
        if self.training:
            for key in self.network.cameras:
                batch[key] = vision.relit(vision.shifted(batch[key], self._shift_px), _CAMERA_LIGHT)
            for key in self._raw_gels:
                batch[key] = vision.relit(batch[key], _GEL_LIGHT)
        condition, chunk = self.network(batch), batch[_CHUNK]
        weight = batch[_WEIGHT][..., None].expand_as(chunk).flatten(1)
        with torch.autocast(condition.device.type, enabled=False):
            return {"loss": self.network.expert.loss(condition, chunk.flatten(1), weight)}

    def validate(self, rows: Rows) -> dict[str, float]:
        """Return the mean loss of some held-out rows."""
        losses = [self(batch)["loss"] for batch in rows.scan(ROWS_AT_ONCE, _VALIDATION_ROWS)]
        return {"loss": float(torch.stack(losses).mean())} if losses else {}

    def _increments(self, batch: Batch) -> Tensor:
        """Return each step's motion from the one before, and the first's from the last command."""
        origin = self.network.origin(_present(batch))[:, None]
        motions = motion.between(origin, by_hand(batch[EEF_ACTION]))
        return motions.diff(dim=1, prepend=torch.zeros_like(motions[:, :1]))

    def _driver_weights(self, batch: Batch) -> Tensor:
        return batch[DEMONSTRATED] * (1 - self._policy_weight) + self._policy_weight

    def _step_weights(self, batch: Batch) -> Tensor:
        """Weigh a chunk's steps, up to where another driver or a push takes the arm off its way."""
        sent, meant = batch[COMMAND][:, 1:], batch[EEF_ACTION][:, :-1]
        is_followed = ((sent - meant).abs() <= _SAME_COMMAND).all(-1)
        # An episode may end in mid-motion, so its end does not show how to stop.
        is_followed &= ~batch[f"{EEF_ACTION}_is_pad"][:, 1:]
        weights = self._driver_weights(batch) * nn.functional.pad(is_followed, (1, 0), value=True)
        return self.step_weights * weights.cummin(1).values * self._is_readable(batch)[:, None]

    def _is_readable(self, batch: Batch) -> Tensor:
        """The zeros of a gel that could not be read would teach that nothing was felt."""
        readable = torch.ones_like(batch["task_index"], dtype=torch.bool)
        for key in self._forces:
            valid = batch[FORCE_VALID + key.removeprefix(FORCE)].all(-1)
            readable = readable & (valid | ~batch[f"{key}_mask"])
        return readable


def _present(batch: Batch) -> Batch:
    """Leave out the commands to come, which only the loss may know."""
    return {**batch, COMMAND: batch[COMMAND][:, 0]}
