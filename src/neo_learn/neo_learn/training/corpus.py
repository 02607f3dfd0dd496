"""The episodes of several datasets in one numbering, and what a caller wants of each row."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from neo_core.console.command import progress
from neo_core.errors import NeoError
from neo_core.files.schema import suggest
from neo_core.measures import Measures
from neo_data import Dataset
from neo_data.layout import WRENCH
from neo_data.quality.files import stamp
from neo_data.reading import actions
from neo_data.reading.dataset import FORCE
from neo_data.reading.episode import Episode
from neo_data.reading.mixture import VECTORS
from neo_learn.training import reading
from neo_learn.training.reading import Arrays, Frames, Read


@dataclass(frozen=True)
class DatasetSource:
    """A dataset. `aliases` has, for a key of the batch, the stored key that stands in for it."""

    dataset: Dataset
    aliases: Mapping[str, str] = field(default_factory=dict)

    def stored(self, key: str) -> str | None:
        key = self.aliases.get(key, key)
        if key in (*VECTORS, reading.COMMAND, reading.DEMONSTRATED):
            # A handheld device has poses and no joints.
            is_robot = actions.EEF_POSE in self.dataset.catalog.features
            return key if is_robot or not key.endswith(".joints") else None
        return key if key in self.dataset.keys else None


class Corpus:
    """An episode's `number` counts through the sources, and a `row` through those episodes."""

    def __init__(self, sources: Sequence[DatasetSource], wanted: Mapping[str, Read]) -> None:
        self.sources, self.wanted = list(sources), dict(wanted)
        self._check()
        self.episodes = [episode for source in sources for episode in source.dataset.episodes]
        self.owners = [n for n, source in enumerate(sources) for _ in source.dataset.lengths]
        self.lengths = np.concatenate([source.dataset.lengths for source in sources])
        self.starts = np.concatenate([[0], np.cumsum(self.lengths)])
        self.tasks = sorted(
            {t for source in sources for t in source.dataset.catalog.tasks.values()}
        )
        self._task_numbers = {text: number for number, text in enumerate(self.tasks)}
        self.sensed_keys = [key for key in wanted if reading.is_sensed(key)]
        self.blank = self._blank()

    @property
    def force_units(self) -> dict[str, str]:
        """Each unit of the wanted fields, with a dataset that has it."""
        return {
            source.dataset.force_units[stored.removeprefix(FORCE)]: str(source.dataset.catalog.root)
            for source in self.sources
            for key in self.wanted
            if key.startswith(FORCE) and (stored := source.stored(key))
        }

    @property
    def without_shear(self) -> list[str]:
        """The fingers of the batch whose shear is not measured."""
        return [finger for finger, roots in self._shear_by_finger().items() if False in roots]

    @cached_property
    def marks(self) -> list[str]:
        return [mark(episode) for episode in self.episodes]

    def digests(self) -> dict[str, str]:
        """Return named digests, which change when an episode or any of its wanted values does."""
        files, columns = [], hashlib.sha256()
        for episode, owner in zip(self.episodes, self.owners, strict=True):
            for key in self.wanted:
                stored = self.sources[owner].stored(key)
                if stored and key in self.sensed_keys:
                    files.append(reading.sensed_source(episode, stored)[0])
                elif stored in episode.columns:
                    columns.update(episode.columns[stored].tobytes())
        stamps = {path: stamp(path) for path in progress(set(files), "Checking the data")}
        sizes = [stamps[path]["bytes"] for path in files]
        # Older checkpoints hold only the first digest, so it cannot take the content in.
        parts = {
            "the data's digest": (self.marks, sizes, self.tasks),
            "the sensors' digest": ([stamps[path] for path in files], columns.digest()),
        }
        return {
            name: hashlib.sha256(repr(part).encode()).hexdigest()[:16]
            for name, part in parts.items()
        }

    def rows_of(self, numbers: Sequence[int]) -> NDArray[np.int64]:
        return np.flatnonzero(np.repeat(np.isin(range(len(self.lengths)), numbers), self.lengths))

    def sample(self, row: int, slot: int = -1) -> Arrays:
        number = int(np.searchsorted(self.starts, row, "right")) - 1
        return self.blank | self._sample(number, row - int(self.starts[number]), slot)

    def sensed(self, key: str, rows: Frames) -> Arrays:
        """Return an image or a field for each row, with zeros where its dataset has none."""
        how, arrays = self.wanted[key], {}
        for name in reading.sensed_names(key).values():
            one = self.blank[name] if how.offsets is None else self.blank[name][0]
            arrays[name] = np.zeros((len(rows), *one.shape), one.dtype)
        numbers = np.searchsorted(self.starts, rows, "right") - 1
        for number in np.unique(numbers):
            frames = rows[numbers == number] - self.starts[number]
            for name, values in self._read(number, key, frames).items():
                arrays[name][numbers == number] = values
        return arrays

    def numbers(self, number: int, frames: Frames) -> Arrays:
        """Return all that these frames of an episode have, bar images and fields."""
        episode, source = self.episodes[number], self.sources[self.owners[number]]
        texts = [episode.catalog.tasks[n] for n in episode["task_index"][frames].ravel().tolist()]
        arrays = {
            "task_index": np.array([self._task_numbers[text] for text in texts]),
            "dataset_index": np.full(len(frames), self.owners[number]),
            "episode_index": np.full(len(frames), episode.index),
            "frame_index": frames,
            "row": self.starts[number] + frames,
        }
        for key, how in self.wanted.items():
            if how.offsets is not None:
                rows = how.around(frames)
                arrays[f"{key}_is_pad"] = (rows < 0) | (rows >= len(episode))
            if stored := source.stored(key):
                mask = np.array(True)
                if key not in self.sensed_keys:
                    read = reading.numeric(source.dataset, episode, stored, frames, how)
                    arrays[key], mask = read["values"], read["mask"]
                arrays[f"{key}_mask"] = np.repeat(mask[None], len(frames), axis=0)
        return arrays

    def _sample(self, number: int, frame: int, slot: int) -> Arrays:
        episode, frames = self.episodes[number], np.array([frame])
        sample = {name: array[0, ...] for name, array in self.numbers(number, frames).items()}
        for key in self.sensed_keys:
            how = self.wanted[key]
            rows = np.clip(how.around(frames).ravel(), 0, len(episode) - 1)
            for name, values in self._read(number, key, rows, slot).items():
                sample[name] = values[0, ...] if how.offsets is None else values
        return sample

    def _read(self, number: int, key: str, frames: Frames, slot: int = -1) -> Arrays:
        """Return an episode's images or fields by their names in a batch, if it has any."""
        if not (stored := self.sources[self.owners[number]].stored(key)):
            return {}
        parts = reading.sensed(self.episodes[number], stored, frames, self.wanted[key], slot)
        return {name: parts[part] for part, name in reading.sensed_names(key).items()}

    def _blank(self) -> Arrays:
        blank: Arrays = {}
        for owner, source in enumerate(self.sources):
            for name, value in self._sample(self.owners.index(owner), 0, -1).items():
                if blank.setdefault(name, np.zeros_like(value)).shape != value.shape:
                    raise NeoError(
                        f"{source.dataset.catalog.root}: {name} has shape {value.shape}, and "
                        f"{blank[name].shape} in an earlier dataset; train on them apart"
                    )
        return blank

    def _shear_by_finger(self) -> dict[str, dict[bool, str]]:
        """Return for each finger a dataset that measures its shear, and one that does not."""
        found: dict[str, dict[bool, str]] = {}
        for key, source in product(self.wanted, self.sources):
            if key.startswith((FORCE, WRENCH)) and (stored := source.stored(key)):
                measures = source.dataset.force_measures.get(_finger(stored), Measures())
                found.setdefault(_finger(key), {})[measures.shear] = str(
                    source.dataset.catalog.root
                )
        return found

    def _check(self) -> None:
        first = self.sources[0].dataset
        for dataset in (source.dataset for source in self.sources):
            if not len(dataset):
                raise NeoError(f"{dataset.catalog.root}: has no episodes")
            if dataset.fps != first.fps:
                raise NeoError(
                    f"{dataset.catalog.root}: has {dataset.fps} rows a second, and "
                    f"{first.catalog.root} has {first.fps}; train on them apart"
                )
        for key in self.wanted:
            if not any(source.stored(key) for source in self.sources):
                hint = suggest(key, sorted(first.keys))
                raise NeoError(f"{first.catalog.root}: has no '{key}'; {hint}")
        if len(units := self.force_units) > 1:
            raise NeoError(
                f"{units['relative']} has relative force fields and {units['N']} has newtons; "
                "train on them apart, or calibrate the sensor and compute the fields again"
            )
        for finger, roots in self._shear_by_finger().items():
            if len(roots) > 1:
                raise NeoError(
                    f"{roots[False]} has a plain gel for {finger}, and {roots[True]} a gel that "
                    "measures shear; train on them apart, or the plain gel's zeros would pass for "
                    "a grasp with no shear"
                )


def _finger(key: str) -> str:
    return key.rpartition(".")[2]


def mark(episode: Episode) -> str:
    """Return an episode's identity, from its motion: it survives copying and renumbering."""
    columns = episode.columns
    motion = b"".join(columns[k].tobytes() for k in (actions.STATE, actions.ACTION) if k in columns)
    return hashlib.sha256(motion).hexdigest()[:12]
