"""A policy's network: a backbone over what it sees and is told, touch, and the action expert."""

import re
import zlib
from collections.abc import Iterable, Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn

from neo_learn.policy import motion, vision
from neo_learn.policy.config import PolicyConfig
from neo_learn.policy.expert import ActionExpert
from neo_learn.policy.gels import GelEncoder, changes
from neo_learn.policy.motion import HANDS, MOTION_SIZE, MotionCode, by_hand
from neo_learn.policy.touch import TouchEncoder, fingers
from neo_policy.layout import COMMAND, EEF_POSE, FORCE, IMAGES

Batch = Mapping[str, Tensor]

# The keys of `PolicyNetwork.features`. Touch is under that prefix and a side or a gel's key.
WORDS, STATE, TOUCH = "words", "state", "touch."
_BUCKETS = 256
# A pose's distance from the last command is read evenly up to about this, in metres or radians.
_FINE_LAG = 5e-4
# The tool's height and tilt are read evenly this far from their usual values.
_HEIGHT_M, _TILT_RAD = 0.005, 0.1


def words(prompt: str) -> Tensor:
    """Hash a prompt's words and pairs of words. That tells tasks apart, and understands nothing."""
    found = re.findall(r"\w+", prompt.casefold())
    counts = torch.zeros(_BUCKETS)
    for term in (*found, *map(" ".join, pairwise(found))):
        counts[zlib.crc32(term.encode()) % _BUCKETS] += 1
    return nn.functional.normalize(counts, dim=0)


def is_gel(key: str) -> bool:
    """Say whether a dataset's key is that of a tactile sensor's images."""
    return key.startswith(IMAGES) and key.endswith("_tactile")


def part_name(key: str) -> str:
    """Return the last part of a dataset's key, since a module's name cannot hold a dot."""
    return key.rpartition(".")[2]


class PolicyNetwork(nn.Module):
    """Maps a batch, named as a `Mixture` names it, to the condition of the action expert.

    An input whose `KEY_mask` is false has no effect.
    """

    usual_width_m: Tensor
    usual_upright: Tensor
    image_encoder: type[nn.Module] = vision.ImageEncoder
    gel_encoder: type[nn.Module] = GelEncoder
    touch_encoder: type[TouchEncoder] = TouchEncoder
    state_size = HANDS * (9 + MOTION_SIZE) + 9

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config, width, inputs = config, config.width, config.layout.inputs
        images = [key for key in inputs if key.startswith(IMAGES)]
        self.gels = [key for key in images if is_gel(key)]
        self.cameras = [key for key in images if not is_gel(key)]
        self.touching = [side for side in config.layout.hands if FORCE + fingers(side)[0] in inputs]
        self.vision = self.image_encoder()
        self.gel_vision = self.gel_encoder() if config.touch == "images" else None
        # These gels' images are read only by `features`.
        self.measured_gels = self.gels if isinstance(self.gel_vision, GelEncoder) else []
        self.forces = self.touch_encoder(config.neoforce) if self.touching else None
        sizes = {part_name(key): self.vision.size(*inputs[key].shape[:2]) for key in images}  # type: ignore[operator]
        sizes |= dict.fromkeys(map(part_name, self.measured_gels), GelEncoder.size)
        sizes |= dict.fromkeys(self.touching, self.forces.size) if self.forces else {}
        sizes |= {STATE: self.state_size, WORDS: _BUCKETS}
        self.entries = nn.ModuleDict({name: nn.Linear(size, width) for name, size in sizes.items()})
        self.backbone, self.touch, self.fuse = (_layers(width, count) for count in (2, 2, 1))
        values = config.layout.action.chunk * HANDS * MOTION_SIZE
        self.expert = ActionExpert(values, width, config.layers)
        self.code = MotionCode()
        self.register_buffer("usual_width_m", torch.zeros(()))
        self.register_buffer("usual_upright", torch.zeros(4))

    def features(self, batch: Batch) -> dict[str, Tensor]:
        """Return what `forward` needs of the poses and of touch. No trained weight shapes it."""
        features = {TOUCH + key: changes(batch[key]) for key in self.measured_gels}
        for side in self.touching:
            assert self.forces
            features[TOUCH + side] = self.forces.measure(batch, side)
        with torch.autocast(batch[EEF_POSE].device.type, enabled=False):
            return features | {STATE: self._state(batch)}

    def forward(self, batch: Batch) -> Tensor:
        """Return the (batch, width) condition, from the images, the words and the `features`."""
        views = {key: self.vision(vision.camera_input(batch[key])) for key in self.cameras}
        gels = {key: self._gel_features(batch, key) for key in self.gels}
        # The rest costs little, and half precision would round away tenths of a millimetre.
        with torch.autocast(batch[STATE].device.type, enabled=False):
            context = [self.entries[name](batch[name]) for name in (STATE, WORDS)]
            context += self._entered(views, batch)
            touches = []
            for side in self.touching:
                assert self.forces
                entered = self.entries[side](self.forces(batch[TOUCH + side]))
                touches.append(entered * batch[f"{FORCE}{fingers(side)[0]}_mask"][:, None])
            is_concatenated = self.config.touch == "concatenated"
            (context if is_concatenated else touches).extend(self._entered(gels, batch))
            condition = _through(self.backbone, sum(context))
            if touches:
                condition = condition + _through(self.touch, sum(touches))
            return _through(self.fuse, condition)

    def origin(self, batch: Batch) -> Tensor:
        """Return the (batch, hands, 10) pose vectors that a chunk's motions count from."""
        # A handheld gripper has no command: it is always where it was meant to be.
        return by_hand(batch.get(COMMAND, batch[EEF_POSE]))

    def motions(self, code: Tensor) -> Tensor:
        """Return the motions from the `origin` that a (…, steps, hands, 7) code stands for."""
        return self.code.decode(code).cumsum(-3)

    def _gel_features(self, batch: Batch, key: str) -> Tensor:
        if self.gel_vision:
            return self.gel_vision(batch[TOUCH + key])
        unloaded, present = batch[key].unbind(1)
        return self.vision(vision.gel_input(present, vision.gray(unloaded)))

    def _entered(self, features: Batch, batch: Batch) -> Iterable[Tensor]:
        for key, values in features.items():
            yield self.entries[part_name(key)](values) * batch[f"{key}_mask"][:, None]

    def _state(self, batch: Batch) -> Tensor:
        """Return the widths, the lag behind the command, and an arm's height and tilt."""
        measured, command = by_hand(batch[EEF_POSE]), self.origin(batch)
        present = motion.hands_present(batch)[..., None]
        lag, gap = (motion.between(command, measured) / _FINE_LAG).split([6, 1], -1)
        # A small lag tells of a load. A large one tells the speed, and a network that knows its
        # speed learns to keep it in place of looking, so that fades out.
        lag = lag / (1 + lag.square().sum(-1, keepdim=True) / 4)
        widths_m = torch.cat([measured[..., 9:], command[..., 9:]], -1)
        wider_mm = 1000 * (widths_m - self.usual_width_m)
        parts = [torch.asinh(wider_mm) / 2, wider_mm / 30, present, lag, torch.asinh(gap)]
        # A wrist camera shows depth poorly. A handheld's tracking frame is new in every room, so
        # only an arm has these. They do not change if its base moves or turns on the table.
        standing = torch.asinh(upright(command) - self.usual_upright)
        parts.append(standing * batch[f"{COMMAND}_mask"][:, None, None])
        own = (torch.cat(parts, -1) * present).flatten(1)
        return torch.cat([own, right_in_left(measured) * present[:, 1]], -1)


def upright(hands: Tensor) -> Tensor:
    """Return each tool's height and the world's up in its frame, scaled to about unit size."""
    up = motion.rotation(hands)[..., 2, :]
    return torch.cat([hands[..., 2:3] / _HEIGHT_M, up / _TILT_RAD], -1)


def right_in_left(hands: Tensor) -> Tensor:
    """Return the right tool's place, in decimetres, and two of its axes, in the left's frame."""
    left, right = hands.unbind(1)
    vectors = torch.stack([(right - left)[:, :3] / 0.1, right[:, 3:6], right[:, 6:9]], 1)
    return (vectors @ motion.rotation(left)).flatten(1)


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
