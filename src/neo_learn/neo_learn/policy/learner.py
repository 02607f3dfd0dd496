"""A policy in training: its normalisation, the variation of its inputs, and its loss."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from neo_data.reading.actions import EEF_ACTION, POSE_SIZE
from neo_learn.policy import sight
from neo_learn.policy.motion import MOTION_SIZE, motions
from neo_learn.policy.network import WORDS, Batch, Network, words
from neo_learn.training import Rows
from neo_policy.layout import EEF_POSE, FORCE, FORCE_VALID

_CAMERA_LIGHT, _GEL_LIGHT = 0.05, 0.01
# Two units of one sensor read the same load this far apart.
_FORCE_GAIN = 0.02
# A chunk's first steps are the ones that are taken, so its last counts this much less.
_LAST_STEP_WEIGHT = 0.25
_VALIDATION_ROWS, _STATISTICS_ROWS, _GEL_ROWS = 2048, 20_000, 512


class Learner(nn.Module):
    tasks: Tensor
    step_weights: Tensor

    def __init__(self, network: Network, tasks: Sequence[str], shift_px: int) -> None:
        super().__init__()
        self.network, self._shift_px = network, shift_px
        self._forces = [key for key in network.config.layout.inputs if key.startswith(FORCE)]
        self.register_buffer("tasks", torch.stack([words(task) for task in tasks]), False)
        weights = torch.linspace(1, _LAST_STEP_WEIGHT, network.config.layout.action.chunk)
        self.register_buffer("step_weights", weights[:, None, None], False)

    @torch.no_grad()
    def fit_normalisation(self, rows: Rows) -> None:
        network = self.network
        keys = [name for key in (EEF_POSE, EEF_ACTION) for name in (key, f"{key}_mask")]
        some = rows.collect(keys, _STATISTICS_ROWS)
        moves, there = _motions(some), _hands(some)
        network.code.fit(moves.transpose(1, 2)[there].reshape(-1, MOTION_SIZE))
        network.usual_width_m.copy_(_widths_m(some)[there].median())
        for key in network.gels:
            some = rows.collect([key, f"{key}_mask"], _GEL_ROWS)
            if (shown := some[f"{key}_mask"]).any():
                network.usual(key).copy_(some[key][shown].mean((0, 3), dtype=torch.float32))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        batch = {**batch, WORDS: self.tasks[batch["task_index"]]}
        condition = self.network(self._varied(batch) if self.training else batch)
        with torch.autocast(condition.device.type, enabled=False):
            chunk = self.network.code(_motions(batch))
            weight = self.step_weights * _hands(batch)[:, None, :, None]
            weight = (weight * self._is_sound(batch)[:, None, None, None]).expand_as(chunk)
            return {
                "loss": self.network.expert.loss(condition, chunk.flatten(1), weight.flatten(1))
            }

    def validate(self, rows: Rows) -> dict[str, float]:
        losses = [self(batch)["loss"] for batch in rows.scan(limit=_VALIDATION_ROWS)]
        return {"loss": float(torch.stack(losses).mean())} if losses else {}

    def _varied(self, batch: Batch) -> Batch:
        changed = dict(batch)
        for key in self.network.cameras:
            changed[key] = sight.varied(sight.occluded(batch[key]), self._shift_px, _CAMERA_LIGHT)
        for key in self.network.gels:
            changed[key] = sight.varied(batch[key], 0, _GEL_LIGHT)
        for key in self._forces:
            gain = 1 + _FORCE_GAIN * torch.randn_like(batch[key][:, :1, :1, :1])
            changed[key] = batch[key] * gain
        return changed

    def _is_sound(self, batch: Batch) -> Tensor:
        """False where a gel could not be read: its zeros would teach that nothing was felt."""
        sound = torch.ones_like(batch["task_index"], dtype=torch.bool)
        for key in self._forces:
            valid = batch[FORCE_VALID + key.removeprefix(FORCE)].all(-1)
            sound = sound & (valid | ~batch[f"{key}_mask"])
        return sound


def _hands(batch: Batch) -> Tensor:
    return batch[f"{EEF_POSE}_mask"][:, ::POSE_SIZE]


def _widths_m(batch: Batch) -> Tensor:
    return batch[EEF_POSE][:, POSE_SIZE - 1 :: POSE_SIZE]


def _motions(batch: Batch) -> Tensor:
    return motions(batch[EEF_ACTION], _widths_m(batch))
