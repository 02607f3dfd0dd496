"""A hand's force fields to features: NeoForce's summary of the clip, and each frame's net load."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from neo_learn.neoforce.config import FINGERS, FRAMES, EncoderConfig
from neo_learn.neoforce.encoder import Encoder
from neo_policy.layout import CONTACT, FORCE, FORCE_VALID

# Of NeoForce's scale for a cell. Means over the pad are read by their ratios above it.
_KNEE = 0.02
_DROPOUT = 0.5
# Two units of one sensor read the same load this far apart.
_FORCE_GAIN = 0.02


def fingers(side: str) -> tuple[str, str]:
    return f"{side}_wrist_left", f"{side}_wrist_right"


class Feel(nn.Module):
    """NeoForce stays as it was trained: a task's few demonstrations would only narrow it."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.encoder = Encoder(config).requires_grad_(False)
        self.dropout = nn.Dropout(_DROPOUT)
        self.size = config.width + FRAMES * FINGERS * 9

    def forward(self, sensed: Tensor) -> Tensor:
        summary, loads = sensed.tensor_split([self.encoder.config.width], -1)
        loads = loads.unflatten(-1, (FRAMES, FINGERS, -1))
        if self.training:
            loads = loads * (1 + _FORCE_GAIN * torch.randn_like(loads[:, :1, :, :1]))
        return torch.cat([self.dropout(summary) / 2, torch.asinh(loads).flatten(1)], -1)

    def sense(self, batch: Mapping[str, Tensor], side: str) -> Tensor:
        """The costly part, which is the same whenever a row is seen."""
        force, contact, valid = (
            torch.stack([batch[kind + finger] for finger in fingers(side)], 2)
            for kind in (FORCE, CONTACT, FORCE_VALID)
        )
        summary = self.encoder.touch(force, contact, valid).float()
        with torch.autocast(force.device.type, enabled=False):
            return torch.cat([summary, self._loads(force).flatten(1)], -1)

    def _loads(self, force: Tensor) -> Tensor:
        """Each channel's mean over the pad, and its first moment along either side."""
        parts = [force.mean((3, 4))]
        for profile in (force.mean(3), force.mean(4)):
            lever = torch.linspace(-2, 2, profile.shape[3], device=force.device)[:, None]
            parts.append((profile * lever).mean(3))
        return torch.stack(parts, -2) / (_KNEE * self.encoder.force_scale)
