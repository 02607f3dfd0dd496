"""Whether the image that a finger's fields were read against showed the unloaded gel."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from neo_core.sensor import SensorProfile
from neo_data.convert.findings import spans
from neo_force.converter import LOADED_REFERENCE

Origin = Literal["recorded", "first frame", "profile"]

# One or two frames that spring back may be noise. So many in a row prove a loaded reference.
_RELEASED_ROWS = 3


def hidden_load(
    sensor: SensorProfile | None,
    problems: Sequence[str],
    touched: Sequence[bool],
    tares: Sequence[int] = (),
) -> NDArray[np.bool_]:
    """The rows that read as free, though the gel later springs back from their reference.

    Args:
        problems: Each row's problem, or an empty text.
        touched: Whether each row's field shows anything.
        tares: The rows, in rising order, from which a new reference was used.
    """
    hidden, texts = np.zeros(len(problems), bool), np.array(problems, object)
    if _checks_references(sensor):
        return hidden
    for first, stop in zip([0, *tares], [*tares, len(problems)], strict=True):
        releases = spans(texts[first:stop] == LOADED_REFERENCE)
        proofs = [start for start, end in releases if end - start >= _RELEASED_ROWS]
        hidden[first : first + max(proofs, default=0)] = True
    return hidden & (texts == "") & ~np.array(touched, bool)


def doubt(sensor: SensorProfile | None, origin: Origin, ever_touched: bool = True) -> str:
    """What to say of a reference, if anything. No image shows a load that never changes."""
    if origin == "profile":
        return "starts under load with no recorded reference, so its profile's is used"
    if _checks_references(sensor):
        return ""
    if origin == "first frame":
        return (
            "has no recorded reference, so its first frame stands for the unloaded gel, and a "
            "load that was there already reads as zero; a calibrated profile would show one"
        )
    if not ever_touched:
        return (
            "shows no contact at any time; if it held something, its reference was taken under "
            "that load, so tare it with nothing on the gel and record again"
        )
    return ""


def _checks_references(sensor: SensorProfile | None) -> bool:
    """A converter refuses a reference that shows a load against the one in its profile."""
    return bool(sensor and sensor.reference_jpeg)
