"""What a dataset holds and where: `info.json` and the episode table."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from neo_core.errors import NeoError
from neo_data.layout import CODEBASE_VERSION, UNSETTLED, Layout, read_json


def read_parquet(path: Path, columns: list[str] | None = None) -> pa.Table:
    try:
        # No threads: a pool does not survive the fork into a DataLoader's workers.
        with pq.ParquetFile(path, pre_buffer=False) as file:
            return file.read(columns, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise NeoError(f"{path}: cannot be read ({error}); restore it from a copy") from None


def _size(path: str) -> int:
    return os.path.getsize(path) if os.access(path, os.R_OK) else 0  # noqa: PTH202


class Catalog:
    """A snapshot: episodes added after it was made are not in it. `place` is a row of the table."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).absolute()
        self.layout = Layout(self.root)
        self._log = str(self.layout.rewritten)
        self._logged = _size(self._log)
        self.info = self._read_info()
        self.features: dict[str, dict[str, Any]] = self.info["features"]
        self.fps: float = self.info["fps"]
        self.video_keys = [key for key, it in self.features.items() if it["dtype"] == "video"]
        self.force_units = self.layout.force_units()
        self.force_measures = self.layout.force_measures()
        self._columns = self._read_table()
        self.indices: NDArray[np.int64] = self._columns["episode_index"]
        self.lengths: NDArray[np.int64] = self._columns["length"]

    def __len__(self) -> int:
        return len(self.indices)

    def place(self, episode: int) -> int:
        place = int(np.searchsorted(self.indices, episode))
        if place == len(self) or self.indices[place] != episode:
            raise NeoError(f"{self.root}: no episode {episode} among its {len(self)}")
        return place

    def is_current(self, place: int) -> bool:
        """After `neo edit`, the files under an episode's number may be another's."""
        if _size(self._log) <= self._logged:
            return True
        edits = self.layout.rewritten.read_bytes()[self._logged :].splitlines()
        spans = (map(int, line.split()) for line in edits)
        return not any(first <= self.indices[place] <= last for first, last in spans)

    def check_current(self, place: int) -> None:
        if not self.is_current(place):
            raise NeoError(f"{self.root}: was edited after it was opened; open it again")

    def data_file(self, place: int) -> Path:
        return self._file(self.info["data_path"], "data", place)

    def video_file(self, key: str, place: int) -> Path:
        return self._file(self.info["video_path"], f"videos/{key}", place, video_key=key)

    def video_start_s(self, key: str, place: int) -> float:
        return float(self._columns[f"videos/{key}/from_timestamp"][place])

    @cached_property
    def table_files(self) -> list[Path]:
        return sorted(self.root.glob("meta/episodes/chunk-*/file-*.parquet"))

    @cached_property
    def tasks(self) -> dict[int, str]:
        """Task texts by `task_index`."""
        table = read_parquet(self.layout.tasks)
        # LeRobot keeps the text in a pandas index, which older releases left unnamed.
        text = "task" if "task" in table.column_names else "__index_level_0__"
        return dict(zip(table["task_index"].to_pylist(), table[text].to_pylist(), strict=True))

    def episode_tasks(self) -> dict[int, list[str]]:
        """By episode index. From the episode table, so that no episode's rows are read."""
        tables = (read_parquet(path, ["episode_index", "tasks"]) for path in self.table_files)
        return {row["episode_index"]: row["tasks"] or [] for it in tables for row in it.to_pylist()}

    def _file(self, pattern: str, prefix: str, place: int, **names: str) -> Path:
        self.check_current(place)
        numbers = {n: self._columns[f"{prefix}/{n}"][place] for n in ("chunk_index", "file_index")}
        return self.root / pattern.format(**numbers, **names)

    def _read_info(self) -> dict[str, Any]:
        path = self.layout.info
        if not path.is_file():
            inner = [info.parents[1].name for info in sorted(self.root.glob("*/meta/info.json"))]
            remedy = f"name one of {', '.join(inner)} in it" if inner else "name a dataset's root"
            raise NeoError(f"{self.root}: has no meta/info.json; {remedy}")
        while (info := read_json(path)) == UNSETTLED:
            from neo_data.writing.editing import settled_info  # Late, as readers seldom need it.

            settled_info(self.layout)
            self._logged = _size(self._log)
        found = info.get("codebase_version") if isinstance(info, dict) else None
        if str(found).split(".")[0] != CODEBASE_VERSION.split(".")[0]:
            raise NeoError(
                f"{path}: LeRobot format {found}, but Neo reads {CODEBASE_VERSION}; "
                "convert it with LeRobot's own script"
            )
        for key in ("features", "fps", "total_episodes", "data_path"):
            if key not in info:
                raise NeoError(f"{path}: has no '{key}'; restore it from a copy")
        for pattern in map(Path, (info["data_path"], info.get("video_path") or "")):
            if pattern.is_absolute() or ".." in pattern.parts:
                raise NeoError(f"{path}: '{pattern}' leads out of the dataset")
        for key in info["features"]:
            if "/" in key or key.startswith("."):
                raise NeoError(f"{path}: '{key}' is not a feature's name")
        return info

    def _read_table(self) -> dict[str, NDArray[Any]]:
        names = ["episode_index", "length", "data/chunk_index", "data/file_index"]
        for key in self.video_keys:
            names += [f"videos/{key}/{n}" for n in ("chunk_index", "file_index", "from_timestamp")]
        parts: dict[str, list[NDArray[Any]]] = {name: [np.empty(0, np.int64)] for name in names}
        for path in self.table_files:
            table = read_parquet(path, names)
            for name in names:
                if name not in table.column_names:
                    raise NeoError(f"{path}: has no column {name}; restore it from a copy")
                parts[name].append(table[name].to_numpy())
        columns = {name: np.concatenate(part) for name, part in parts.items()}
        # Rows past the total belong to an episode that a writer has not finished adding.
        total = self.info["total_episodes"]
        order = np.argsort(columns["episode_index"], kind="stable")[:total]
        if len(order) < total:
            raise NeoError(
                f"{self.root}: meta/episodes lists {len(order)} of its {total} episodes; "
                "copy or download all of meta/"
            )
        return {name: column[order] for name, column in columns.items()}
