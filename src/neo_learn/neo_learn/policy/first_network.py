"""The network of the first checkpoints, which are still served but no longer trained.

It reads one measured pose, subtracts each gel's mean image in training, and predicts motions from
that pose.
"""

from typing import Any

import torch
from torch import Tensor, nn

from neo_learn.neoforce.config import FINGERS, FRAMES, EncoderConfig
from neo_learn.policy import vision
from neo_learn.policy.config import PolicyConfig
from neo_learn.policy.motion import HANDS, hands_present
from neo_learn.policy.network import Batch, PolicyNetwork, part_name, right_in_left
from neo_learn.policy.touch import LOADS, TouchEncoder

_POINTS, _CHANNELS = 32, 128
_KNEE = 0.02
# The beginnings of the stored weights' names, and what they are called now.
_RENAMED = {"sight.": "vision.", "gel_sight.": "gel_vision.", "feel.encoder.": "forces.neoforce."}


class _Residual(nn.Conv2d):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(nn.functional.gelu(x))


class _KeypointEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        halving = nn.Conv2d(32, 64, 3, 2, 1)
        self.fine = nn.Sequential(
            nn.Conv2d(3, 32, 4, 4), _Residual(32), nn.GELU(), halving, _Residual(64), nn.GELU()
        )
        self.heat, self.coarse = nn.Conv2d(64, _POINTS, 1), nn.Conv2d(64, _CHANNELS, 3, 2, 1)
        self.place = nn.Linear(2, _CHANNELS)
        self.gist = nn.Sequential(nn.GELU(), nn.Conv2d(_CHANNELS, _CHANNELS, 1), nn.GELU())

    def size(self, _height: int, _width: int) -> int:
        return 2 * _POINTS + _CHANNELS

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(images.permute(0, 3, 1, 2))
        heat, coarse = self.heat(fine), self.coarse(fine)
        places = self.place(_places(coarse)).T.reshape(coarse.shape[1:])
        points = heat.flatten(2).softmax(-1) @ _places(heat)
        return torch.cat([2 * points.flatten(1), self.gist(coarse + places).mean((2, 3))], -1)


def _places(maps: Tensor) -> Tensor:
    sides = [torch.linspace(-1, 1, side, device=maps.device) for side in maps.shape[2:]]
    return torch.stack(torch.meshgrid(*sides, indexing="ij"), -1).flatten(0, 1)


class _PlainTouchEncoder(TouchEncoder):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        self.size = config.width + FRAMES * FINGERS * LOADS
        del self.usual_pressure, self.usual_loads, self.whitening

    def forward(self, measured: Tensor) -> Tensor:
        assert self.neoforce
        summary, net = self._split(measured)
        net = net.unflatten(-1, (-1, 3)) / (_KNEE * self.neoforce.force_scale)
        return torch.cat([summary / 2, torch.asinh(net).flatten(1)], -1)


class FirstNetwork(PolicyNetwork):
    """The network of a checkpoint whose `architecture` is 1."""

    image_encoder = gel_encoder = _KeypointEncoder
    touch_encoder, state_size = _PlainTouchEncoder, 3 * HANDS + 9

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__(config)
        del self.usual_upright
        for key in self.gels:
            mean_image = torch.zeros(config.layout.inputs[key].shape[:2])
            self.register_buffer(f"usual_{part_name(key)}", mean_image)
        self.register_load_state_dict_pre_hook(_rename)

    def motions(self, code: Tensor) -> Tensor:
        return self.code.decode(code)

    def _gel_features(self, batch: Batch, key: str) -> Tensor:
        usual = self.get_buffer(f"usual_{part_name(key)}")
        return (self.gel_vision or self.vision)(vision.gel_input(batch[key], usual))

    def _state(self, batch: Batch) -> Tensor:
        hands, present = self.origin(batch), hands_present(batch)
        wider_mm = (hands[..., -1] - self.usual_width_m) * 1000
        widths = [torch.asinh(wider_mm) / 2 * present, wider_mm / 30 * present, present]
        return torch.cat([*widths, right_in_left(hands) * present[:, 1:]], -1)


def _rename(_module: nn.Module, weights: dict[str, Tensor], *_: Any) -> None:
    for old, new in _RENAMED.items():
        for name in [name for name in weights if name.startswith(old)]:
            weights[new + name.removeprefix(old)] = weights.pop(name)
