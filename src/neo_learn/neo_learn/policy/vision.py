"""A policy's image encoder, and the augmentation of its images in training."""

import torch
from torch import Tensor, nn

_CHANNELS = 32
# A gel's image differs from its unloaded one by far less than its pattern's contrast.
_CHANGE_GAIN = 4


class ImageEncoder(nn.Sequential):
    """Three convolutions whose feature map is flattened, so that it keeps where things are."""

    def __init__(self) -> None:
        super().__init__()
        for inputs, *geometry in ((3, 4, 4, 0), (_CHANNELS, 3, 2, 1), (_CHANNELS, 3, 2, 1)):
            convolution = nn.Conv2d(inputs, _CHANNELS, *geometry)  # type: ignore[arg-type]
            nn.init.kaiming_normal_(convolution.weight)
            self.extend([convolution, nn.ReLU(inplace=True)])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def size(self, height: int, width: int) -> int:
        """Return the number of features of an image of that size."""
        with torch.no_grad():
            return self(torch.zeros(1, height, width, 3)).shape[1]

    def forward(self, images: Tensor) -> Tensor:
        """Return the features of (batch, height, width, 3) values of about unit size."""
        return super().forward(images.permute(0, 3, 1, 2)).flatten(1).float()


def gray(images: Tensor) -> Tensor:
    """Return the mean of (…, 3) colours. On a CPU this is four times quicker than `mean`."""
    red, green, blue = images.unbind(-1)
    return (red.float() + green + blue) / 3


def camera_input(images: Tensor) -> Tensor:
    """Scale pixels from 0 to 255 to about unit size."""
    return images.to(torch.float32, copy=True).sub_(128).div_(64)


def gel_input(images: Tensor, unloaded: Tensor) -> Tensor:
    """Stack a gel's gray image, its gray `unloaded` one and their difference."""
    present, unloaded = torch.broadcast_tensors((gray(images) - 128) / 64, (unloaded - 128) / 64)
    return torch.stack([present, unloaded, _CHANGE_GAIN * (present - unloaded)], -1)


def shifted(images: Tensor, shift_px: int) -> Tensor:
    """Shift each of (batch, height, width, 3) images by up to so many pixels along both sides."""
    if not shift_px:
        return images
    count, device = len(images), images.device
    rows, cols = (
        torch.arange(side, device=device)
        .add(torch.randint(-shift_px, shift_px + 1, (count, 1), device=device))
        .clamp(0, side - 1)
        for side in images.shape[1:3]
    )
    which = torch.arange(count, device=device)[:, None, None]
    return images[which, rows[:, :, None], cols[:, None]]


def relit(images: Tensor, spread: float) -> Tensor:
    """Change each image's gain and level in each colour by about the share `spread`."""
    draws = spread * torch.randn(2, *images.shape[:-3], 1, 1, 3, device=images.device)
    # Whole rows are several times quicker to broadcast than single pixels.
    gain, level = draws.expand(*draws.shape[:-2], images.shape[-2], 3).contiguous()
    return images.to(torch.float32, copy=True).mul_(1 + gain).add_(64 * level)
