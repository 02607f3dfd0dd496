"""The reconstruction head: force fields and contact masks from the tokens of all frames."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from neo_learn.neoforce.config import FINGERS, FRAMES, EncoderConfig, Stack
from neo_learn.neoforce.encoder import CELL_KNEE, CHANNELS, CONTACT_WEIGHT, Latent
from neo_learn.neoforce.layers import Block, Grid, embedding, to_fields, zeroed

# Corrections are small beside what is copied, and Adam's steps must be too.
_CORRECTION = 0.1
_LOGIT_SPAN = 12
# In compressed units: 55 times the scale. Far beyond it, sinh would overflow.
_MAX_COMPRESSED = 7


class Reconstruction(NamedTuple):
    """`force` (B, K, 2, rows, cols, 3) in units of the encoder's scale, and contact `logits`."""

    force: Tensor
    logits: Tensor


class _Layer(nn.Module):
    """A convolution knows its neighbours from the first step; attention reaches the whole clip."""

    def __init__(self, width: int, grid: Grid) -> None:
        super().__init__()
        self._grid = grid
        self.norm, self.near = nn.LayerNorm(width), nn.Conv2d(width, width, 3, padding=1)
        self.mix, self.block = nn.Linear(width, width), Block(width)

    def forward(self, tokens: Tensor) -> Tensor:
        planes = self.norm(tokens).flatten(0, 1).unflatten(1, self._grid[::-1]).permute(0, 3, 1, 2)
        near = functional.gelu(self.near(planes)).permute(0, 2, 3, 1).reshape(tokens.shape)
        return self.block((tokens + self.mix(near)).flatten(1, 2)).view(tokens.shape)


class Decoder(nn.Module):
    """Each patch is a learned blend of its embeddings in the frames that show it, corrected.

    The blend and the correction come from the fused tokens. The correction alone draws a patch
    that no frame shows.
    """

    _nearness: Tensor

    def __init__(self, encoder: EncoderConfig, stack: Stack) -> None:
        super().__init__()
        self._grid, width = encoder.grid, stack.width
        values = FINGERS * encoder.patch_cells * CHANNELS
        self.from_blend, self.from_patches, self.from_summary = (
            nn.Linear(encoder.width, width) for _ in range(3)
        )
        self.from_shown = nn.Linear(FRAMES, width)
        self.positions, self.times = embedding(encoder.patches, width), embedding(FRAMES, 1, width)
        self.layers = nn.Sequential(*(_Layer(width, self._grid) for _ in range(stack.layers)))
        self.norm = nn.LayerNorm(width)
        self.blend = zeroed(nn.Linear(width, FRAMES))
        self.copy = nn.Linear(encoder.width, values, bias=False)
        self.correction = zeroed(nn.Linear(width, values))
        frames = torch.arange(FRAMES)
        nearness = torch.exp(-3.0 * (frames[:, None] - frames).abs())
        self.register_buffer("_nearness", nearness[:, None], persistent=False)

    def forward(self, touch: Latent, bare: Tensor, hidden: Tensor, valid: Tensor) -> Reconstruction:
        # The last axis is the frame copied from: (B, 1 or K, N, K).
        shown = (~hidden).transpose(1, 2)[:, None].float()
        trust = shown * self._nearness * (valid.float().amin(2) + 1e-5)[:, None, None]
        prior = trust / trust.sum(-1, keepdim=True).clamp(min=1e-12)
        tokens = self.from_blend(_blended(prior, bare)) + self.positions + self.times
        tokens = tokens + _CORRECTION * (
            self.from_patches(touch.patches) + self.from_summary(touch.summary)[:, :, None]
        )
        tokens = self.norm(self.layers(tokens + self.from_shown(shown)))
        weights = prior + _CORRECTION * self.blend(tokens) * shown
        values = self.copy(_blended(weights, bare)).float() + _CORRECTION * self.correction(tokens)
        force, contact = to_fields(values, self._grid).split([3, 1], -1)
        force = CELL_KNEE * torch.sinh(force.clamp(-_MAX_COMPRESSED, _MAX_COMPRESSED))
        return Reconstruction(force, _LOGIT_SPAN * (contact[..., 0] / CONTACT_WEIGHT - 0.5))


def _blended(weights: Tensor, bare: Tensor) -> Tensor:
    # Written out, since a product in bf16 would round the weights to half a percent.
    parts = [weights[..., frame, None] * bare[:, None, frame] for frame in range(FRAMES)]
    return sum(parts[1:], parts[0])
