"""A gel's image as a policy's features: how its colour has changed and its pattern has moved.

Neither depends on the gel's own pattern. An `ImageEncoder` would have to learn each pattern. At
first that is only noise to it, so training can silence the encoder for good.
"""

import torch
from torch import Tensor, nn

from neo_learn.policy.vision import gray

_CHANNELS = 32
# The change is averaged over cells of this size, and its features over this grid of regions.
_CELL_PX, _REGIONS = 4, (2, 3)
# A pattern whose slopes are below this, in gray levels a pixel, shows little of its motion.
_LEAST_SLOPE = 5
# These changes of colour and of place are read as 1.
_USUAL_LEVELS, _USUAL_SHIFT_PX = 8, 0.5
# A gel's lights drift by about so many gray levels in an episode.
_DRIFT_LEVELS = 2


def changes(images: Tensor) -> Tensor:
    """Return each cell's change of red, green and blue, and its shift down and to the right.

    Args:
        images: (batch, 2, height, width, 3) pixels from 0 to 255, of the unloaded gel and of now.
    """
    before, now = gray(images).unbind(1)
    slopes = torch.gradient((before + now) / 2, dim=(1, 2))
    contrast = _in_cells(slopes[0].square() + slopes[1].square()) + _LEAST_SLOPE**2
    # Where a pattern moves a little, it changes by its slope times the motion.
    shifts_px = [2 * _in_cells((before - now) * slope) / contrast for slope in slopes]
    colours = [_in_cells(colour) for colour in (images[:, 1].float() - images[:, 0]).unbind(-1)]
    cells = torch.stack(colours, 1) / _USUAL_LEVELS, torch.stack(shifts_px, 1) / _USUAL_SHIFT_PX
    # Training keeps these for every row.
    return torch.cat(cells, 1).half()


def _in_cells(values: Tensor) -> Tensor:
    return nn.functional.avg_pool2d(values, _CELL_PX)


class GelEncoder(nn.Sequential):
    """Encodes the `changes` of a gel, into as many features for every size of image."""

    size = _CHANNELS * _REGIONS[0] * _REGIONS[1]

    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(5, _CHANNELS, 3, 2, 1),
            nn.GELU(),
            nn.Conv2d(_CHANNELS, _CHANNELS, 3, 2, 1),
            nn.AdaptiveAvgPool2d(_REGIONS),
            nn.Flatten(),
        )

    def forward(self, cells: Tensor) -> Tensor:
        """Return the (batch, size) features."""
        cells = cells.to(torch.float32, copy=True)
        if self.training:
            cells[:, :3] += _DRIFT_LEVELS / _USUAL_LEVELS * torch.randn_like(cells[:, :3, :1, :1])
        return super().forward(cells).float()
