"""A policy's network: a backbone over what it sees and is told, and touch in one of four ways."""

import re
import zlib
from collections.abc import Iterable, Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn

from neo_data.reading.actions import POSE_SIZE
from neo_learn.policy import sight
from neo_learn.policy.config import Config
from neo_learn.policy.expert import Expert
from neo_learn.policy.feel import Feel, fingers
from neo_learn.policy.motion import MOTION_SIZE, MotionCode
from neo_policy.layout import EEF_POSE, FORCE, IMAGES

Batch = Mapping[str, Tensor]

# There is always room for two hands, so that one-handed tasks start from two-handed pre-training.
HANDS = 2
WORDS = "words"
_BUCKETS = 256
_STATE_SIZE = 3 * HANDS + 9


def words(prompt: str) -> Tensor:
    """Its words and pairs of words, hashed. That tells tasks apart, and understands nothing."""
    found = re.findall(r"\w+", prompt.casefold())
    counts = torch.zeros(_BUCKETS)
    for term in (*found, *map(" ".join, pairwise(found))):
        counts[zlib.crc32(term.encode()) % _BUCKETS] += 1
    return nn.functional.normalize(counts, dim=0)


def is_gel(key: str) -> bool:
    return key.startswith(IMAGES) and key.endswith("_tactile")


def part_name(key: str) -> str:
    return key.rpartition(".")[2]


class Network(nn.Module):
    """Batches are named as a `Mixture` names them. What a `KEY_mask` denies has no effect."""

    usual_width_m: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, width, inputs = config, config.width, config.layout.inputs
        images = [key for key in inputs if key.startswith(IMAGES)]
        self.gels = [key for key in images if is_gel(key)]
        self.cameras = [key for key in images if not is_gel(key)]
        self.feeling = [side for side in config.layout.hands if FORCE + fingers(side)[0] in inputs]
        self.sight = sight.Sight()
        self.gel_sight = sight.Sight() if config.touch == "images" else None
        self.feel = Feel(config.neoforce) if config.neoforce else None
        sizes = {part_name(key): sight.FEATURES for key in images}
        sizes |= dict.fromkeys(self.feeling, self.feel.size) if self.feel else {}
        sizes |= {"state": _STATE_SIZE, WORDS: _BUCKETS}
        self.entries = nn.ModuleDict({n: nn.Linear(size, width) for n, size in sizes.items()})
        self.backbone, self.touch, self.fuse = (_layers(width, count) for count in (2, 2, 1))
        self.expert = Expert(config.layout.action.chunk * HANDS * MOTION_SIZE, width, config.layers)
        self.code = MotionCode()
        self.register_buffer("usual_width_m", torch.zeros(()))
        for key in self.gels:
            self.register_buffer(f"usual_{part_name(key)}", torch.zeros(inputs[key].shape[:2]))

    def usual(self, gel: str) -> Tensor:
        """That gel's mean image in training."""
        return self.get_buffer(f"usual_{part_name(gel)}")

    def sense(self, batch: Batch) -> Batch:
        """What NeoForce makes of each hand's fields."""
        return {side: self.feel.sense(batch, side) for side in self.feeling} if self.feel else {}

    def forward(self, batch: Batch, sensed: Batch | None = None) -> Tensor:
        """The expert's condition. Give `sensed` if it is known already."""
        seen = {key: self.sight(sight.camera_input(batch[key])) for key in self.cameras}
        gels = {
            key: (self.gel_sight or self.sight)(sight.gel_input(batch[key], self.usual(key)))
            for key in self.gels
        }
        sensed = sensed or self.sense(batch)
        felt = {side: self.feel(it) for side, it in sensed.items()} if self.feel else {}
        # The rest costs little, and half precision would round away tenths of a millimetre.
        with torch.autocast(batch[EEF_POSE].device.type, enabled=False):
            context = [self.entries["state"](self._state(batch)), self.entries[WORDS](batch[WORDS])]
            context += self._entered(seen, batch)
            touches = [
                self.entries[side](values) * batch[f"{FORCE}{fingers(side)[0]}_mask"][:, None]
                for side, values in felt.items()
            ]
            is_concatenated = self.config.touch == "concatenated"
            (context if is_concatenated else touches).extend(self._entered(gels, batch))
            condition = _through(self.backbone, sum(context))
            if touches:
                condition = condition + _through(self.touch, sum(touches))
            return _through(self.fuse, condition)

    def _entered(self, features: Batch, batch: Batch) -> Iterable[Tensor]:
        for key, values in features.items():
            yield self.entries[part_name(key)](values) * batch[f"{key}_mask"][:, None]

    def _state(self, batch: Batch) -> Tensor:
        """The widths, and the right tool in the left one's frame. Nothing of the world's frame."""
        hands = batch[EEF_POSE].unflatten(-1, (HANDS, POSE_SIZE))
        there = batch[f"{EEF_POSE}_mask"][:, ::POSE_SIZE].float()
        wider_mm = (hands[..., 9] - self.usual_width_m) * 1000
        widths = torch.cat([torch.asinh(wider_mm) / 2 * there, wider_mm / 30 * there, there], -1)
        left, right = hands.unbind(1)
        x, y = left[:, 3:6], left[:, 6:9]
        axes = torch.stack([x, y, torch.linalg.cross(x, y)], -1)
        vectors = torch.stack([(right - left)[:, :3] / 0.1, right[:, 3:6], right[:, 6:9]], 1)
        return torch.cat([widths, (vectors @ axes).flatten(1) * there[:, 1:]], -1)


def _layers(width: int, count: int) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
        for _ in range(count)
    )


def _through(layers: nn.ModuleList, x: Tensor | int) -> Tensor:
    assert isinstance(x, Tensor)
    for layer in layers:
        x = x + layer(x)
    return x
