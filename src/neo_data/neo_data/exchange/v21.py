"""LeRobot v2.1: a file for each episode, and metadata as JSON lines."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pyarrow.parquet as pq

from neo_data.exchange.export import Entry, copy
from neo_data.exchange.remux import Remuxer
from neo_data.layout import CHUNK_SIZE, Layout, json_bytes
from neo_data.quality.files import stamp
from neo_data.reading.catalog import Catalog
from neo_data.reading.episode import Episode

_DATA_PATH = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
_VIDEO_PATH = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
_STATS = ("min", "max", "mean", "std", "count")


def write_v21(catalog: Catalog, entries: Iterable[Entry], target: Layout) -> None:
    # Language columns came after v2.1, and its loader fails on them.
    features = {key: it for key, it in catalog.features.items() if it["dtype"] != "language"}
    meta = target.info.parent
    with (
        (meta / "episodes.jsonl").open("w") as episodes,
        (meta / "episodes_stats.jsonl").open("w") as stats,
        (meta / "tasks.jsonl").open("w") as tasks,
    ):
        for index, task in sorted(catalog.tasks.items()):
            _line(tasks, {"task_index": index, "task": task})
        for episode, row in entries:
            _write_files(episode, list(features), target.root)
            _line(episodes, {key: row[key] for key in ("episode_index", "tasks", "length")})
            _line(stats, {"episode_index": episode.index, "stats": _stats(row, features)})
    target.info.write_bytes(json_bytes(_info(catalog, features)))


def _line(file: IO[str], content: dict[str, Any]) -> None:
    file.write(json.dumps(content) + "\n")


def _write_files(episode: Episode, keys: list[str], root: Path) -> None:
    numbers = {"episode_chunk": episode.index // CHUNK_SIZE, "episode_index": episode.index}
    table, path = episode.table, root / _DATA_PATH.format(**numbers)
    table = table.select([key for key in table.column_names if key in keys])
    path.parent.mkdir(parents=True, exist_ok=True)
    # A newer `datasets` library describes columns there in words that the older one rejects.
    pq.write_table(table.replace_schema_metadata(), path)
    for key in episode.catalog.video_keys:
        _write_video(episode, key, root / _VIDEO_PATH.format(video_key=key, **numbers))


def _write_video(episode: Episode, key: str, path: Path) -> None:
    """A file that is still as Neo wrote it for this episode needs no new container."""
    window, written = episode.window(key), episode.record.get("videos", {}).get(key)
    if written and window.is_whole_file(len(episode)) and stamp(window.path) == written:
        copy(window.path, path)
    else:
        with Remuxer(path, window) as video:
            video.add(window, len(episode))


def _stats(row: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {
        key: {name: row[f"stats/{key}/{name}"] for name in _STATS}
        for key in keys
        if row.get(f"stats/{key}/mean") is not None
    }


def _info(catalog: Catalog, features: dict[str, Any]) -> dict[str, Any]:
    return {
        "codebase_version": "v2.1",
        "robot_type": catalog.info.get("robot_type"),
        "total_episodes": len(catalog),
        "total_frames": int(catalog.lengths.sum()),
        "total_tasks": len(catalog.tasks),
        "total_videos": len(catalog) * len(catalog.video_keys),
        "total_chunks": -(-len(catalog) // CHUNK_SIZE),
        "chunks_size": CHUNK_SIZE,
        "fps": catalog.fps,
        "splits": catalog.info.get("splits", {"train": f"0:{len(catalog)}"}),
        "data_path": _DATA_PATH,
        "video_path": _VIDEO_PATH,
        "features": features,
    }
