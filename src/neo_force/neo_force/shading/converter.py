"""The converter for shaded gels: depth and pressure from their shading, shear from their dots."""

from collections.abc import Callable
from functools import cache, partial
from typing import cast

import cv2
import numpy as np

from neo_core.images.decoding import to_gray
from neo_core.images.pixels import Pixels
from neo_core.sensor import ConverterWeights, GelKind, SensorProfile
from neo_force.dot_shear import DotShear
from neo_force.features import cell_area_m2
from neo_force.field import Floats, Mask, view_size
from neo_force.interface import LOADED_REFERENCE, OTHER_SIZE, Converter, Reading, weights_digest
from neo_force.nominal import gel_of
from neo_force.rectify import Rectifier
from neo_force.runtime import WEIGHTS, Runtime
from neo_force.seams import SeamCheck
from neo_force.shading import features
from neo_force.shading.pad import find_pad, inner_cells
from neo_force.shading.rough import Dent, RoughReader
from neo_force.tracking.view import CLIPPED

SHIPPED_WEIGHTS = WEIGHTS / "shading.onnx"
# Raise this when a change to the features or to the shear changes the fields.
_REVISION = 4
# A patch counts only if the network is this sure of some cell in it, which noise never makes it.
_SURE_LOGIT = 2.0
# Unless it is as certain as this, the network is checked against a rough reading of the light.
_CERTAIN_LOGIT = 5.0
# The network has missed a dent if it finds less than this share of the rough reading's force.
_LEAST_SHARE = 0.2
# The rough reading is added to the network's, and fades out as that reaches this share of it.
_ENOUGH_SHARE = 0.5
# The reference was loaded if it certainly touched this many cells that are now free.
_RELEASED_CELLS = 12
DOUBTFUL_DENT = (
    "a dent may belong to the frame or to the reference; "
    "take the reference with nothing on the gel, and do not convert the images to grey"
)
# A real press may black out or saturate a little. Beyond this share of the pad, the camera did.
_MAX_CLIPPED = 0.04
# Logarithms of the change of light: in any colour, between the colours, and over half of the pad.
_MAX_EXPOSURE, _MAX_BALANCE, _MAX_CHANGE = 1.2, 0.7, 0.32


class ShadedConverter(Converter):
    def __init__(self, profile: SensorProfile | None, reference: Pixels, kind: GelKind) -> None:
        super().__init__(profile, reference)
        self.kind = kind
        if profile and not profile.kind:
            # A calibration that names no kind was fitted to the motion of a pattern, not to this.
            self.unit = "relative"
        network = (profile and profile.converter) or ConverterWeights(
            kind="neo", weights=SHIPPED_WEIGHTS
        )
        self.identifier = f"neo-shading-{_REVISION}-{weights_digest(network)[:12]}"
        self._run = Runtime(network.weights, features.CHANNELS, features.PX_PER_CELL)
        self._rectify = Rectifier(profile, reference, features.PX_PER_CELL)
        self._reference = working = self._rectify.rgb(reference)
        self._colourfulness = features.colourfulness(working)
        self._pad = pad = find_pad(working, self._rectify.inside)
        self._features = features.Features(working, pad)
        self._well_lit = pad & ~_clipped(working, margin=10)
        self._usable = inner_cells(pad)
        self._rough = RoughReader(working, self._usable)
        self._seams = SeamCheck(to_gray(reference))
        self._shear = DotShear(profile, to_gray(reference)) if self.measures_shear else None
        gel = gel_of(profile, self.shape)
        self._newtons = gel.youngs_modulus_pa * cell_area_m2(gel, self.shape) * gel.gain[2]
        self._cell = view_size(profile, self.shape)[0] / self.shape[1]

    def __call__(self, frame: Pixels) -> Reading:
        if frame.shape[1::-1] != self.image_px:
            return Reading.invalid(self.shape, OTHER_SIZE)
        gray, working = to_gray(frame), self._rectify.rgb(frame)
        exposure, changes = self._features.exposure(working)
        if problem := self._seams(gray) or self._fault(working, np.log(changes), np.log(exposure)):
            return Reading.invalid(self.shape, problem)
        (depth, strain), problem = self._dent(working, exposure)
        if problem:
            return Reading.invalid(self.shape, problem)
        pressure = strain * np.float32(self._newtons)
        force = np.zeros((*self.shape, 3), np.float32)
        force[..., 2] = pressure
        if self._shear:
            force[..., :2], problem = self._shear(gray, pressure, depth)
            if problem:
                return Reading.invalid(self.shape, problem)
        return Reading(force, pressure > 0, self._usable, depth=depth * self._cell)

    def change_of_light(self, frame: Pixels) -> float:
        """Return how much the least changed part of the pad differs from the reference, as
        a share.
        """
        return features.least_change(self._features(self._rectify.rgb(frame)))

    def _fault(self, working: Pixels, changes: Floats, exposure: Floats) -> str:
        """Return the problem, if the image changed as no press changes it.

        `changes` and `exposure` are logarithms.
        """
        clipped = np.count_nonzero(_clipped(working) & self._well_lit)
        if clipped > _MAX_CLIPPED * np.count_nonzero(self._well_lit):
            return CLIPPED
        duller, brighter = sorted((self._colourfulness, features.colourfulness(working)))
        if duller < features.GREY_LEVELS < brighter / 4:
            return "of the frame and the reference, one is grey and one is in colour"
        if abs(exposure).max() > _MAX_EXPOSURE or np.ptp(exposure) > _MAX_BALANCE:
            return "the light has changed too much; check the sensor's lamps and its exposure"
        if np.mean(abs(changes).max(0) > _MAX_CHANGE) > 0.5:
            return "most of the frame is unlike the reference; check that both show the same gel"
        return ""

    def _dent(self, working: Pixels, exposure: Floats) -> tuple[Dent, str]:
        """Return the dent, and a problem or an empty string."""
        planes, nothing = self._planes(working, exposure), np.zeros(self.shape, np.float32)
        dent = Dent(nothing, nothing)
        if not features.shows_change(planes):
            return dent, ""
        rows, cols = self.shape
        depth, pressure, now, before = self._run(planes)[0][:, :rows, :cols]
        logit = self._peak(now)
        rough = self._rough(working, exposure) if logit < _CERTAIN_LOGIT else None
        # Two checks may need this second run of the network, and most frames need neither.
        swapped = cache(partial(self._swapped, working))
        may_be_old = rough is not None and self._may_be_released(swapped)
        sure = now > _SURE_LOGIT
        if rough and not may_be_old:
            sure |= rough.pressure > 0
        contact = self._patches(now, sure) & (pressure > 0)
        if self._is_released(swapped, before, contact):
            return dent, LOADED_REFERENCE
        if contact.any():
            depth = np.maximum(depth, 0) * self._usable * features.DEPTH_UNIT
            dent = Dent(depth, pressure * contact * features.PRESSURE_UNIT)
        if not rough:
            return dent, ""
        found = float(dent.pressure.sum() / rough.pressure.sum())
        if may_be_old:
            return dent, DOUBTFUL_DENT if found < _LEAST_SHARE else ""
        # A switch from one reading to the other would make a steady force jump.
        added = max(1 - found / _ENOUGH_SHARE, 0)
        depth = np.maximum(dent.depth, added * rough.depth)
        return Dent(depth, dent.pressure + added * rough.pressure), ""

    def _planes(self, working: Pixels, exposure: Floats) -> Floats:
        """Return the network's inputs."""
        if abs(brighter := float(np.log(exposure).mean())) > features.STEADY_EXPOSURE:
            # The network doubts faint shading once the camera has adjusted itself. A change of
            # white balance deserves that, but one of brightness alone can be undone.
            return self._features(
                cast(Pixels, cv2.convertScaleAbs(working, alpha=np.exp(-brighter)))
            )
        return self._features(working, exposure)

    def _is_released(self, swapped: Callable[[], Floats], before: Floats, contact: Mask) -> bool:
        """Return whether a dent of the reference, whose logits are `before`, has sprung back."""
        suspect = (before > 0) & self._usable & ~contact
        if np.count_nonzero(suspect) < _RELEASED_CELLS:
            return False
        # Beside a new press, the network is surer of an old one if it is shown that as the new one.
        logits = np.maximum(before, swapped() * suspect)
        released = self._patches(before, logits > _CERTAIN_LOGIT) & ~contact
        return bool(np.count_nonzero(released) >= _RELEASED_CELLS)

    def _may_be_released(self, swapped: Callable[[], Floats]) -> bool:
        """Return whether the network sees a contact if the frame and the reference change places.

        The light alone cannot tell a new dent from one that the reference had.
        """
        if self.profile and self.profile.reference_jpeg:
            # The reference was checked against the profile's own.
            return False
        return self._peak(swapped()) > _CERTAIN_LOGIT

    def _swapped(self, working: Pixels) -> Floats:
        """Return the logits of contact in the reference, with the frame taken as unloaded."""
        planes = features.Features(working, self._pad)(self._reference)
        return self._run(planes)[0][2, : self.shape[0], : self.shape[1]]

    def _peak(self, logits: Floats) -> float:
        return float(logits.max(initial=0, where=self._usable))

    def _patches(self, logits: Floats, sure: Mask) -> Mask:
        """Return the cells with a positive logit, in patches that hold a sure cell."""
        likely = (logits > 0) & self._usable
        sure = sure & likely
        if not sure.any():
            return sure
        count, labels = cv2.connectedComponents(likely.view(np.uint8))
        return np.take(np.bincount(labels[sure], minlength=count) > 0, np.asarray(labels, int))


def _clipped(working: Pixels, margin: int = 0) -> Mask:
    """The pixels that are black or white in all three colours."""
    black = cv2.inRange(working, (0,) * 3, (3 + margin,) * 3)
    white = cv2.inRange(working, (250 - 3 * margin,) * 3, (255,) * 3)
    return cv2.bitwise_or(black, white) > 0
