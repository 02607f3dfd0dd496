"""An address as a QR code in the terminal, for a tablet's camera."""

import cv2
import numpy as np
from rich.text import Text

# A character holds two modules, one above the other, which makes them about square.
_BLOCKS = np.array([" ", "▄", "▀", "█"])


def qr_code(address: str) -> Text:
    is_dark = cv2.QRCodeEncoder.create().encode(address) == 0
    is_dark = np.pad(is_dark, ((1, 1 + len(is_dark) % 2), (1, 1)))
    lines = _BLOCKS[2 * is_dark[::2] + is_dark[1::2]]
    return Text("\n".join(map("".join, lines)), "black on bright_white", no_wrap=True)
