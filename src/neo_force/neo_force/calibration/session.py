"""A calibration's presses, tracked against the unloaded gel and set beside their loads."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from neo_core.command import progress
from neo_core.errors import NeoError
from neo_core.images import Gray
from neo_core.sensor import SensorProfile
from neo_force.calibration.loads import Loads
from neo_force.calibration.presses import Array, Log, Shots
from neo_force.tracking import Motion, open_tracker

MIN_PRESSES = 8
MAX_IMAGES = 20_000
# Below this motion, and this share of the largest, the gel is unloaded.
_STILL_CELLS, _STILL_SHARE = 0.015, 0.1


@dataclass(frozen=True)
class Session:
    shots: Shots
    reference: Gray
    # For each press: which image, how the gel moved, and the load.
    indices: list[int]
    motions: list[Motion]
    loads: Loads
    # Why an image was left out, by its name.
    skipped: dict[str, str]

    @property
    def names(self) -> list[str]:
        return [self.shots.names[index] for index in self.indices]

    def images(self) -> Iterator[Gray]:
        wanted = set(self.indices)
        return (image for index, image in enumerate(self.shots.images()) if index in wanted)


def _unloaded(log: Log) -> list[int]:
    """The images whose rows show next to no force."""
    sizes_n = {index: float(np.linalg.norm(force)) for index, force in log.forces_n.items()}
    most_n = max(sizes_n.values())
    return [index for index, size_n in sizes_n.items() if size_n <= 0.01 * most_n]


def reference_of(shots: Shots, log: Log, given: Path | None) -> Gray:
    """The given image, or else the first with no force, or else the first."""
    if given:
        return next(Shots.open(given).images())
    return next(islice(shots.images(), min(_unloaded(log), default=0), None))


def _require_unloaded_start(shots: Shots, log: Log, at_rest: list[int], moved: list[int]) -> None:
    """A force on the first image is the gauge's offset only if the gel comes back to that image."""
    came_back = max(at_rest, default=0) > min(moved, default=0)
    if 0 in log.forces_n and not _unloaded(log) and not came_back:
        raise NeoError(
            f"{log.origin}: the first image, {shots.names[0]}, seems to be under load; end with an "
            "image of the unloaded gel and its row, or name one with --reference"
        )


def _size_cells(motion: Motion) -> float:
    return float(np.sqrt(np.square(motion.flow[motion.tracked]).sum(-1).mean()))


def shows_a_press(motion: Motion) -> bool:
    return _size_cells(motion) > _STILL_CELLS


def _tracked(shots: Shots, log: Log, profile: SensorProfile, reference: Gray) -> dict[int, Motion]:
    if len(log.forces_n) > MAX_IMAGES:
        raise NeoError(f"{log.origin}: more than {MAX_IMAGES} images; a few hundred are plenty")
    track, motions = open_tracker(profile, reference), {}
    for index, image in enumerate(progress(shots.images(), "Tracking", len(shots.names))):
        if index in log.forces_n:
            if image.shape != reference.shape:
                place = f"{shots.frames.source}: {shots.names[index]}"
                raise NeoError(f"{place} is not the size of the reference; remove it")
            motions[index] = track(image)
    return motions


def _offset_n(at_rest: list[Array]) -> Array | float:
    """What the gauge shows while the gel is unloaded."""
    # An exact zero is a zeroed gauge. The other still frames are then presses too light to see.
    if not at_rest or not np.any(at_rest, axis=1).all():
        return 0.0
    return np.median(at_rest, axis=0)


def open_session(
    shots: Shots,
    log: Log,
    profile: SensorProfile,
    reference: Gray,
    finger_frame: bool = False,
    reference_named: bool = False,
) -> Session:
    if profile.image_px != reference.shape[::-1]:
        raise NeoError(f"{shots.frames.source}: not the image size of profile '{profile.name}'")
    motions = _tracked(shots, log, profile, reference)
    skipped = {shots.names[index]: m.problem for index, m in motions.items() if m.problem}
    sizes = {index: _size_cells(motion) for index, motion in motions.items() if not motion.problem}
    still = min(_STILL_CELLS, _STILL_SHARE * max(sizes.values(), default=0))
    pressed = [index for index, size in sizes.items() if size > still]
    at_rest = [index for index, size in sizes.items() if size <= still]
    if pressed and not reference_named:
        _require_unloaded_start(shots, log, at_rest, pressed)
    if len(pressed) < MIN_PRESSES:
        why = f" ({len(skipped)} left out: {next(iter(skipped.values()))})" if skipped else ""
        raise NeoError(
            f"{shots.frames.source}: {len(pressed)} usable presses{why}; "
            f"at least {MIN_PRESSES} are needed, and 20 are better"
        )
    offset_n = _offset_n([log.forces_n[index] for index in at_rest])
    loads = Loads.of(np.array([log.forces_n[index] for index in pressed]) - offset_n, finger_frame)
    if np.median(loads.newtons[:, -1]) <= 0:
        raise NeoError(f"{log.origin}: shows no force for most presses; is it these images' log?")
    return Session(shots, reference, pressed, [motions[index] for index in pressed], loads, skipped)
