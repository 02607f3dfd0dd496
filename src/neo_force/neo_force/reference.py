"""Which images may stand for the unloaded gel, and how the gel has worn between two."""

from dataclasses import replace

import numpy as np

from neo_core.images import Gray
from neo_core.sensor import SensorProfile
from neo_force.converter import BadReferenceError
from neo_force.elastic import ElasticConverter
from neo_force.tracking import Motion
from neo_force.tracking.view import View

# Mean pressure over shear modulus: 0.11 N on the nominal gel. An aged gel's dents stay below it.
_MAX_STRAIN = 0.005
# How far the camera may settle on its mount between calibration and use.
_MAX_SHIFT_CELLS = 0.5
_STILL_CELLS = 0.06
# A gel is worn from this share of that load in dents, of its pattern lost, or of its contrast left.
_DENTED, _SCRATCHED, _FADED = 0.4, 0.01, 0.7
# Cells that a gel seated anew may have moved out of view.
_RIM = 3


def _comparer(profile: SensorProfile | None, image: Gray) -> ElasticConverter:
    return ElasticConverter(profile and profile.model_copy(update={"converter": None}), image)


def _load(converter: ElasticConverter, motion: Motion) -> tuple[float, float]:
    """The load and the camera's shift, each as a share of the most that a reference may have."""
    shift = np.median(motion.flow[motion.tracked], axis=0)
    reading = converter.read(replace(motion, flow=motion.flow - shift))
    gel = converter.gel
    limit = _MAX_STRAIN * gel.shear_modulus_pa * gel.view_m[0] * gel.view_m[1] * gel.gain[2]
    return float(reading.force[..., 2].sum() / limit), float(np.hypot(*shift) / _MAX_SHIFT_CELLS)


def _is_loaded(converter: ElasticConverter, motion: Motion) -> bool:
    return max(_load(converter, motion)) > 1


def _is_same_gel(motion: Motion) -> bool:
    return bool(motion.tracked.sum() > motion.usable.sum() / 4)


def check_reference(profile: SensorProfile, image: Gray) -> None:
    """Refuse an image that is not the profile's gel, unloaded. Light may differ."""
    if (known := profile.reference()) is None:
        return
    converter = _comparer(profile, known)
    motion = converter.track(image)
    if motion.problem:
        cause = motion.problem.split(";")[0]
        raise BadReferenceError(
            f"the reference does not match profile '{profile.name}' ({cause}); "
            "clear the gel and check that this is its profile, or calibrate again"
        )
    if _is_loaded(converter, motion):
        raise BadReferenceError(
            f"the reference shows a load, against that of profile '{profile.name}'; take one with "
            "nothing on the gel, or calibrate again if the gel has changed"
        )


def check_at_rest(profile: SensorProfile | None, earlier: Gray, image: Gray) -> None:
    """Refuse an image unless it can be tracked, and nothing moved since the earlier one."""
    if earlier.shape != image.shape:
        raise BadReferenceError("the camera's image size is changing")
    motion = _comparer(profile, image).track(earlier)
    if motion.problem:
        raise BadReferenceError(motion.problem)
    if np.quantile(abs(motion.flow[motion.tracked]), 0.99) > _STILL_CELLS:
        raise BadReferenceError("the gel is moving; take everything off it")


def check_no_new_load(profile: SensorProfile | None, old: Gray, image: Gray) -> None:
    """Refuse an image that shows a load which the old reference did not have."""
    converter = _comparer(profile, old)
    motion = converter.track(image) if old.shape == image.shape else None
    # A pattern that is lost altogether is a new gel, and taring is how to take it on.
    if motion and _is_same_gel(motion) and (motion.problem or _is_loaded(converter, motion)):
        raise BadReferenceError(
            "the gel is under load; take everything off it, or restart the node if it is dented"
        )


def wear_since(profile: SensorProfile | None, first: Gray, image: Gray) -> list[str] | None:
    """What has worn between two unloaded images, in words. None if they show two gels."""
    if first.shape != image.shape:
        return None
    converter = _comparer(profile, first)
    if not _is_same_gel(motion := converter.track(image)):
        return None
    inner = np.s_[_RIM:-_RIM, _RIM:-_RIM]
    lost = (motion.usable & ~motion.tracked)[inner].sum() / max(motion.usable[inner].sum(), 1)
    then, now = (np.linalg.norm(View(profile, it).reference) for it in (first, image))
    signs = {
        f"{lost:.0%} of its pattern is gone": lost > _SCRATCHED,
        f"it has {now / then:.0%} of its first contrast": now < _FADED * then,
        "it is dented": lost <= _SCRATCHED and _load(converter, motion)[0] > _DENTED,
    }
    return [text for text, is_there in signs.items() if is_there]
