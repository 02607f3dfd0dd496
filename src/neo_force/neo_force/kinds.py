"""Telling the kind of a gel from its unloaded image, and choosing the converter for it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from neo_core.images.decoding import to_gray
from neo_core.images.pixels import Pixels
from neo_core.sensor import GelKind, SensorProfile
from neo_force.elastic import ElasticConverter
from neo_force.field import Mask
from neo_force.grey_dots import GreyDotsConverter
from neo_force.interface import BadReferenceError, check_size
from neo_force.rectify import Rectifier
from neo_force.shading.converter import ShadedConverter
from neo_force.shading.features import GREY_LEVELS, colourfulness
from neo_force.shading.pad import find_pad
from neo_force.tracking.dots import DotFinder
from neo_force.tracking.markers import dot_finder

_PX_PER_CELL = 4
# Coloured lamps change some colour's share of the light by more than this across the pad.
_COLOURED = 0.04
# The median contrast of fine detail, from which there is a pattern to follow. Under
# coloured lamps it must be bolder, since the grain of the paint shows there.
_FAINT_PATTERN, _BOLD_PATTERN = 0.012, 0.02
# A plain gel has less contrast of fine detail than this, on three quarters of its pad.
_SMOOTH = 0.055
_DARKEST, _BRIGHTEST = 20, 250
_NO_GEL = "the reference shows no gel that Neo can read"


def default_converter(
    profile: SensorProfile | None, reference: Pixels
) -> ElasticConverter | ShadedConverter:
    view = _UnloadedView(profile, reference)
    kind = _kind(view)
    if kind in ("shaded", "shaded_dots"):
        return ShadedConverter(profile, reference, kind)
    is_guessed_dots = kind == "dots" and not (profile and (profile.kind or profile.gel))
    if is_guessed_dots and colourfulness(view.rgb) < GREY_LEVELS and view.has_dark_dots():
        return GreyDotsConverter(profile, reference)
    return ElasticConverter(profile, reference)


def kind_of(profile: SensorProfile | None, reference: Pixels) -> GelKind:
    """Return the profile's kind, or the one that the image shows.

    Refuse an image that shows no gel.
    """
    return _kind(_UnloadedView(profile, reference))


@dataclass(frozen=True)
class _UnloadedView:
    """The reference seen head-on. Each part is worked out once, and only if it is needed."""

    profile: SensorProfile | None
    reference: Pixels

    @cached_property
    def _rectify(self) -> Rectifier:
        return Rectifier(self.profile, self.reference, _PX_PER_CELL)

    @cached_property
    def rgb(self) -> Pixels:
        return self._rectify.rgb(self.reference)

    @cached_property
    def pad(self) -> Mask:
        return find_pad(self.rgb, self._rectify.inside)

    @cached_property
    def dots(self) -> DotFinder | None:
        return dot_finder(to_gray(self.rgb))

    def has_dark_dots(self) -> bool:
        """A shaded gel is painted light, so bright dots mean a dark skin that shows no shape."""
        gray = to_gray(self.rgb)
        is_darker = gray[self.pad].mean() < cv2.medianBlur(gray, 31)[self.pad].mean()
        # A dark skin in a white housing is darker than its surroundings too.
        return bool(is_darker and self.dots and not self.dots.bright)


def _kind(view: _UnloadedView) -> GelKind:
    profile = view.profile
    named = profile.kind if profile else None
    # A tracker refuses by itself an image that shows no pattern.
    if named in ("speckle", "dots"):
        return named
    check_size(profile, view.reference)
    rgb, pad = view.rgb, view.pad
    if named:
        _check_is_lit(rgb.max(2)[pad])
        return named
    coloured = _colour_spread(rgb, pad) > _COLOURED
    if view.dots:
        return "shaded_dots" if coloured and view.has_dark_dots() else "dots"
    light = to_gray(rgb).astype(np.float32) + 8
    fine, coarse = (cv2.GaussianBlur(light, (0, 0), sigma) for sigma in (0.7, 3))
    detail = np.abs(np.divide(fine, coarse) - 1)[pad]
    # Whatever has a calibrated `gel` and names no kind was calibrated by following its pattern.
    is_calibrated = profile and profile.gel and not coloured
    if is_calibrated or np.median(detail) > (_BOLD_PATTERN if coloured else _FAINT_PATTERN):
        return "speckle"
    _check_is_lit(rgb.max(2)[pad])
    if np.quantile(detail, 0.75) > _SMOOTH:
        raise BadReferenceError(
            f"{_NO_GEL}: it has sharp detail but no dots; check that this is the sensor's camera, "
            "or give the profile a `kind`"
        )
    return "shaded"


def _colour_spread(rgb: Pixels, pad: Mask) -> float:
    smooth = cv2.medianBlur(np.ascontiguousarray(rgb[::2, ::2]), 5)[::2, ::2][pad[::4, ::4]] + 8.0
    low, high = np.quantile(smooth / smooth.sum(1, keepdims=True), [0.15, 0.85], axis=0)
    return float((high - low).max())


def _check_is_lit(levels: Pixels) -> None:
    faults = {
        "it is black; check the sensor's lights": np.median(levels) < _DARKEST,
        "it is saturated; lower the exposure": np.median(levels) > _BRIGHTEST,
        "it has no pattern and no shading; check the camera": np.ptp(levels) < 4,
    }
    if fault := next((text for text, found in faults.items() if found), None):
        raise BadReferenceError(f"{_NO_GEL}: {fault}")
