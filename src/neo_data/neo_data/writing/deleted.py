"""The list of deleted episodes. It travels with the dataset, so that none is added again."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from neo_core.errors import NeoError
from neo_data.layout import Layout, read_json


@dataclass(frozen=True)
class Deleted:
    hash: str
    # The number that it had.
    episode_index: int
    task: str
    frames: int
    # The name of its bag.
    source: str
    # Its take was discarded at the recorder, and may be restored there.
    discarded: bool
    # Those that were deleted together share it, and later ones have a greater one.
    batch: int
    # Its number if all that were deleted after it are back, and none of those before it.
    place: int


def read_deleted(layout: Layout) -> dict[str, Deleted]:
    """By source hash, in the order of deletion."""
    if not layout.deleted.exists():
        return {}
    content, names = read_json(layout.deleted), [field.name for field in fields(Deleted)]
    try:
        if content["format"] != 1:
            raise NeoError(f"{layout.deleted}: format {content['format']}; upgrade Neo")
        items = [{"place": item["episode_index"]} | item for item in content["episodes"]]
        listed = [Deleted(*(item[name] for name in names)) for item in items]
        if all(item.hash.isalnum() for item in listed):  # It names a folder.
            return {item.hash: item for item in listed}
    except (AttributeError, KeyError, TypeError):
        pass
    raise NeoError(f"{layout.deleted}: not a list of deleted episodes; restore it from a copy")


def listing(deleted: dict[str, Deleted]) -> dict[str, Any]:
    return {"format": 1, "episodes": [asdict(item) for item in deleted.values()]}
