"""Images to features: where things are, to a fraction of a pixel, and what is there."""

import torch
from torch import Tensor, nn

_POINTS, _CHANNELS = 32, 128
FEATURES = 2 * _POINTS + _CHANNELS
# A gel's image differs from its usual one by far less than its pattern's contrast.
_CHANGE_GAIN = 4
_PATCH_SHARE = 0.3
_DROPOUT = 0.25


class _Residual(nn.Conv2d):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(nn.functional.gelu(x))


class Sight(nn.Module):
    """A small convolutional network, for images of any size."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(3, 32, 4, 4),
            _Residual(32),
            nn.GELU(),
            nn.Conv2d(32, 64, 3, 2, 1),
            _Residual(64),
            nn.GELU(),
        )
        self.heat = nn.Conv2d(64, _POINTS, 1)
        self.coarse = nn.Conv2d(64, _CHANNELS, 3, 2, 1)
        self.place = nn.Linear(2, _CHANNELS)
        self.gist = nn.Sequential(nn.GELU(), nn.Conv2d(_CHANNELS, _CHANNELS, 1), nn.GELU())
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        """From (batch, height, width, 3) values of about unit size."""
        fine = self.fine(images.permute(0, 3, 1, 2))
        heat, coarse = self.heat(fine), self.coarse(fine)
        places = self.place(_places(coarse)).T.reshape(coarse.shape[1:])
        gist = self.gist(coarse + places.to(coarse.dtype)).mean((2, 3), dtype=torch.float32)
        # Half precision would round a point's place by a third of a pixel.
        with torch.autocast(images.device.type, enabled=False):
            points = heat.flatten(2).float().softmax(-1) @ _places(heat)
        gist = nn.functional.dropout(gist, _DROPOUT, self.training)
        return torch.cat([2 * points.flatten(1), gist], -1)


def _places(maps: Tensor) -> Tensor:
    """(cells, 2), from -1 to 1."""
    sides = [torch.linspace(-1, 1, side, device=maps.device) for side in maps.shape[2:]]
    return torch.stack(torch.meshgrid(*sides, indexing="ij"), -1).flatten(0, 1)


def camera_input(images: Tensor) -> Tensor:
    return (images - 128.0) / 64


def gel_input(images: Tensor, usual: Tensor) -> Tensor:
    """The image beside the usual one and their difference, from which motion can be told."""
    gray = images.mean(-1, dtype=torch.float32)
    usual = usual.expand_as(gray)
    return torch.stack([gray - 128, usual - 128, _CHANGE_GAIN * (gray - usual)], -1) / 64


def occluded(images: Tensor) -> Tensor:
    """With a gray patch somewhere, or off the image, so that no one detail can name an episode."""
    count, *sides, _ = images.shape
    middles = 1.4 * torch.rand(2, count, 1, device=images.device) - 0.2
    rows, cols = (
        (torch.linspace(0, 1, side, device=images.device) - middle).abs() < _PATCH_SHARE / 2
        for side, middle in zip(sides, middles, strict=True)
    )
    return images.masked_fill((rows[:, :, None] & cols[:, None])[..., None], 128)


def varied(images: Tensor, shift_px: int, light: float) -> Tensor:
    """Shifted by up to `shift_px`, and with each colour's gain and level off by about `light`."""
    count, height, width, _ = images.shape
    device = images.device
    if shift_px:
        rows, cols = (
            torch.arange(side, device=device)
            .add(torch.randint(-shift_px, shift_px + 1, (count, 1), device=device))
            .clamp(0, side - 1)
            for side in (height, width)
        )
        which = torch.arange(count, device=device)[:, None, None]
        images = images[which, rows[:, :, None], cols[:, None]]
    gain, level = light * torch.randn(2, count, 1, 1, 3, device=device)
    return torch.addcmul(64 * level, images, 1 + gain)
