"""Relative pose vectors as the numbers that the expert predicts, and back."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from neo_core import poses
from neo_core.poses import Array
from neo_data.reading.actions import POSE_SIZE

# Of one hand: the shift, the rotation vector, and the width.
MOTION_SIZE = 7
# Motions are coded evenly up to about these sizes, and by their logarithm beyond. So one network
# gives a tenth of a millimetre in contact and ten centimetres in the air.
_FINE = (1e-3,) * 3 + (3e-3,) * 3 + (1e-3,)
_LEAST_SPREAD = 0.3


def motions(relative: Tensor, width_m: Tensor) -> Tensor:
    """(…, steps, hands, 7) from (…, steps, hands × 10), with widths counted from `width_m`."""
    hands = relative.unflatten(-1, (-1, POSE_SIZE))
    x, y = hands[..., 3:6], hands[..., 6:9]
    z = torch.linalg.cross(x, y)
    skew = [y[..., 2] - z[..., 1], z[..., 0] - x[..., 2], x[..., 1] - y[..., 0]]
    axis = torch.stack(skew, -1) / 2
    sine, cosine = axis.norm(dim=-1), (x[..., 0] + y[..., 1] + z[..., 2] - 1) / 2
    turn = axis * (torch.atan2(sine, cosine) / sine.clamp(min=1e-9))[..., None]
    return torch.cat([hands[..., :3], turn, hands[..., 9:] - width_m[..., None, :, None]], -1)


def absolute(motion: Array, present: Array) -> Array:
    """The pose vectors, (steps, hands × 10), that (steps, hands, 7) motions lead to."""
    turns = Rotation.from_rotvec(motion[..., 3:6].reshape(-1, 3)).as_matrix()
    moves = poses.from_parts(motion[..., :3], turns.reshape(*motion.shape[:-1], 3, 3))
    hands = present.reshape(-1, POSE_SIZE)
    targets = poses.to_vector(poses.from_vector(hands) @ moves)
    widths_m = np.maximum(motion[..., 6:] + hands[:, 9:], 0)
    return np.concatenate([targets, widths_m], -1).reshape(len(motion), -1)


class MotionCode(nn.Module):
    """The normalisation of motions. It is the same for every hand and step."""

    fine: Tensor
    centre: Tensor
    spread: Tensor
    bounds: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("fine", torch.tensor(_FINE))
        self.register_buffer("centre", torch.zeros(MOTION_SIZE))
        self.register_buffer("spread", torch.ones(MOTION_SIZE))
        self.register_buffer("bounds", torch.zeros(2, MOTION_SIZE))

    def fit(self, examples: Tensor) -> None:
        """To (n, 7) motions."""
        examples = examples.to(self.fine.device)
        self.centre[-1] = examples[:, -1].median()
        self.spread.fill_(1)
        self.spread.copy_(self(examples).square().mean(0).sqrt().clamp(min=_LEAST_SPREAD))
        self.bounds.copy_(torch.stack(self(examples).aminmax(dim=0)))

    def forward(self, motion: Tensor) -> Tensor:
        return torch.asinh((motion - self.centre) / self.fine) / self.spread

    def decode(self, code: Tensor) -> Tensor:
        """Never a larger motion than any that was demonstrated, whatever the network says."""
        return torch.sinh(code.clamp(*self.bounds) * self.spread) * self.fine + self.centre
