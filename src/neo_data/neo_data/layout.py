"""NeoData on disk, format 1: the names and paths that writers and readers share.

`docs/neodata.md` describes each file. Released datasets must open for ever, so only add here.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neo_core.errors import NeoError
from neo_core.measures import Measures
from neo_observe import keys

FORMAT = 1
CODEBASE_VERSION = "v3.0"
# Of annotations, from the coarsest.
LEVELS = ("task", "subtask", "action", "atomic")
CHUNK_SIZE = 1000
# LeRobot orders files by name, which holds while chunk numbers have three digits.
MAX_EPISODES = 1000 * CHUNK_SIZE
# Few files keep opening quick, and a small last file keeps adding quick.
EPISODES_PER_TABLE = 100

# In `frames`, a column for each hand of a take with a policy: who drove it, as a place here.
CONTROL, CONTROLLERS = "control.", ("none", "policy", "teleop", "other")

_NUMBERED = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH = f"data/{_NUMBERED}.parquet"
VIDEO_PATH = f"videos/{{video_key}}/{_NUMBERED}.mp4"

# In place of `info.json` while episodes trade places. Every reader refuses it as a version.
UNSETTLED = {"codebase_version": "an edit was cut short: run `neo edit DATASET finish`"}

IMAGES, WRENCH, FRESH = keys.IMAGES, keys.WRENCH, keys.FRESH


def numbers(index: int) -> dict[str, int]:
    return {"chunk_index": index // CHUNK_SIZE, "file_index": index % CHUNK_SIZE}


def finger_of(video_key: str) -> str | None:
    """`left_wrist_right` for `observation.images.left_wrist_right_tactile`; None for a view."""
    name = video_key.removeprefix(IMAGES)
    return name.removesuffix("_tactile") if name.endswith("_tactile") else None


def stream_of(view: str) -> str:
    """`left/tactile_right` for `left_wrist_right_tactile`, as a rig would name it."""
    view = view.removeprefix(IMAGES)
    finger = re.sub(r"^(left|right)_wrist_(left|right)_tactile$", r"\1/tactile_\2", view)
    return re.sub(r"^(left|right)_wrist_view$", r"\1/wrist", finger)


@dataclass(frozen=True)
class Layout:
    """Paths under a dataset's root.

    `data`, `video` and `episode_table` are where Neo writes. A reader follows `info.json` and the
    episode table instead, as other writers pack many episodes into a file. All under `neo/` is
    named by episode index in any dataset.
    """

    root: Path

    @property
    def info(self) -> Path:
        """Replaced last in every change: episodes from its `total_episodes` on do not exist yet."""
        return self.root / "meta/info.json"

    @property
    def stats(self) -> Path:
        return self.root / "meta/stats.json"

    @property
    def tasks(self) -> Path:
        return self.root / "meta/tasks.parquet"

    @property
    def manifest(self) -> Path:
        return self.root / "meta/neo.json"

    @property
    def templates(self) -> Path:
        return self.root / "neo/templates"

    @property
    def work(self) -> Path:
        """The writer's lock, drafts, caches and deleted episodes. No reader needs it."""
        return self.root / ".neo"

    @property
    def deleted(self) -> Path:
        return self.root / "neo/deleted.json"

    @property
    def runs(self) -> Path:
        """The cache behind the statistics."""
        return self.work / "sorted"

    @property
    def rewritten(self) -> Path:
        """For each edit a line with the first and last episode that open readers must not trust."""
        return self.work / "rewritten"

    def bin(self, digest: str) -> "Layout":
        """Where a deleted episode's files wait, under the number that it had."""
        return Layout(self.work / "deleted" / digest)

    def data(self, episode: int) -> Path:
        return self.root / DATA_PATH.format(**numbers(episode))

    def video(self, key: str, episode: int) -> Path:
        return self.root / VIDEO_PATH.format(video_key=key, **numbers(episode))

    def episode_table(self, episode: int) -> Path:
        return self._numbered("meta/episodes", episode // EPISODES_PER_TABLE, "parquet")

    def force(self, finger: str, episode: int) -> Path:
        return self._numbered(f"neo/force/{finger}", episode, "arrow")

    def frames(self, episode: int) -> Path:
        return self._numbered("neo/frames", episode, "parquet")

    def record(self, episode: int) -> Path:
        return self._numbered("neo/episodes", episode, "json")

    def histograms(self, episode: int) -> Path:
        return self._numbered("neo/histograms", episode, "json")

    def annotations(self, episode: int) -> Path:
        return self._numbered("neo/annotations", episode, "json")

    def sources(self, episode: int) -> Path:
        return self.root / f"neo/sources/chunk-{episode // CHUNK_SIZE:03d}.txt"

    def extras(self, episode: int, video_keys: Iterable[str], fingers: Iterable[str]) -> list[Path]:
        """An episode's files that do not hold its number, so that a new name renumbers them."""
        paths = [self.video(key, episode) for key in video_keys]
        paths += [self.force(finger, episode) for finger in fingers]
        kinds = self.frames, self.record, self.histograms, self.annotations
        return paths + [kind(episode) for kind in kinds]

    def _numbered(self, folder: str, index: int, suffix: str) -> Path:
        return self.root / f"{folder}/{_NUMBERED.format(**numbers(index))}.{suffix}"

    def force_units(self) -> dict[str, str]:
        """The fingers that have force fields, each with its unit. Refuses a newer format."""
        return self._read_manifest()["force"]

    def force_measures(self) -> dict[str, Measures]:
        """For each finger that has force fields: whether they hold shear, and depth."""
        content = self._read_manifest()
        measures = content.get("measures", {})
        return {finger: Measures.parse(measures.get(finger, {})) for finger in content["force"]}

    def _read_manifest(self) -> dict[str, Any]:
        content = read_json(self.manifest) if self.manifest.exists() else manifest({})
        if content.get("format") != FORMAT:
            raise NeoError(
                f"{self.manifest}: NeoData format {content.get('format')}, but this Neo reads "
                f"format {FORMAT}; upgrade Neo"
            )
        return content


def manifest(force_units: dict[str, str], measures: Mapping[str, Measures] = {}) -> dict[str, Any]:
    dumped = {finger: finger_measures.dump() for finger, finger_measures in measures.items()}
    return {"format": FORMAT, "force": force_units, "measures": dumped}


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise NeoError(f"{path}: not valid JSON ({error}); restore it from a copy") from None


def as_text(name: object) -> str:
    """For JSON: a file name or an argument may hold bytes that are not UTF-8."""
    return str(name).encode(errors="replace").decode()


def require_empty(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise NeoError(f"{out}: already holds files; name a new or empty folder")


def json_bytes(content: Any) -> bytes:
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"
