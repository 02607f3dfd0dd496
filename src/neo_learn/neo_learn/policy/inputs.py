"""What a policy reads of some datasets, for the trainer and as the layout that it is served by."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from neo_core.errors import NeoError
from neo_core.files.patterns import matching
from neo_core.rigs.rig import HANDS
from neo_data import Dataset
from neo_data.reading.actions import EEF_ACTION, POSE_SIZE, STATE
from neo_data.reading.episode import pose_keys
from neo_learn.neoforce.config import FIELD_SIZE, FRAMES
from neo_learn.policy.config import TouchInput
from neo_learn.policy.network import is_gel
from neo_learn.policy.touch import fingers
from neo_learn.training import Data, Read
from neo_learn.training.reading import DEMONSTRATED, FIRST_ROW
from neo_policy.layout import COMMAND, CONTACT, EEF_POSE, FORCE, FORCE_VALID, IMAGES, Layout

_CLIP = tuple(range(1 - FRAMES, 1))


@dataclass(frozen=True)
class InputChoices:
    """The options of `neo train policy` that decide what a policy reads and gives."""

    touch: TouchInput
    cameras: Sequence[str] | None
    image_size: tuple[int, int]
    chunk: int
    horizon: int
    anchor: str


def wanted(datasets: Sequence[Dataset], choices: InputChoices) -> dict[str, Read]:
    """Return how to read everything of the chosen kinds that any of the datasets has."""
    stored = sorted({key for dataset in datasets for key in dataset.keys})
    depths = {key for dataset in datasets for key in dataset.catalog.depth_keys}
    images = [key for key in stored if key.startswith(IMAGES) and key not in depths]
    keys = _cameras([key for key in images if not is_gel(key)], choices.cameras)
    reads = {key: Read(size=choices.image_size) for key in keys}
    touch = {}
    if reads_fields := choices.touch in ("moments", "neoforce"):
        pairs = [[FORCE + finger for finger in fingers(side)] for side in HANDS]
        whole = [key for pair in pairs if {*pair} <= {*stored} for key in pair]
        touch = dict.fromkeys(whole, Read(_CLIP, FIELD_SIZE))
    elif choices.touch != "none":
        touch = dict.fromkeys(filter(is_gel, images), Read((FIRST_ROW, 0), choices.image_size))
    if choices.touch != "none" and not touch:
        lacking = "force fields of two fingers" if reads_fields else "gel images"
        raise NeoError(f"{datasets[0].catalog.root}: has no {lacking}; give another --touch")
    # The commands to come show where something other than the demonstrator moved the arm.
    chunks = dict.fromkeys((EEF_ACTION, COMMAND, DEMONSTRATED), Read(range(choices.chunk)))
    return reads | touch | chunks | {EEF_POSE: Read()}


def replaced(reads: dict[str, Read], touch: TouchInput) -> list[str]:
    """Return those of the `wanted` keys that only `PolicyNetwork.features` reads."""
    return [key for key in reads if key.startswith(FORCE) or (touch == "images" and is_gel(key))]


def _cameras(offered: list[str], patterns: Sequence[str] | None) -> list[str]:
    names = [key.removeprefix(IMAGES) for key in offered]
    patterns = patterns or [name for name in names if name.endswith("wrist_view")] or None
    return [IMAGES + name for name in matching(patterns, names, "--cameras: the data has no")]


def check_anchor(datasets: Sequence[Dataset], anchor: str) -> None:
    """Refuse `--anchor command` for an arm's data."""
    if anchor == "command" and (robots := _from_arms(datasets)):
        raise NeoError(
            f"{robots[0].catalog.root}: is from an arm, so the policy reads its last command "
            "anyway; --anchor command is for handheld data alone"
        )


def _from_arms(datasets: Sequence[Dataset]) -> list[Dataset]:
    return [dataset for dataset in datasets if pose_keys(dataset.catalog)[0] != STATE]


def layout_of(datasets: Sequence[Dataset], data: Data, choices: InputChoices) -> Layout:
    """Return the layout that serves a policy the inputs that `wanted` gave it in training."""
    size = max(one.catalog.features[pose_keys(one.catalog)[0]]["shape"][0] for one in datasets)
    poses = (EEF_POSE, COMMAND) if _from_arms(datasets) else (EEF_POSE,)
    inputs: dict[str, dict[str, object]] = {key: {"shape": (size,)} for key in poses}
    for key, how in data.corpus.wanted.items():
        if how.size and key.startswith(IMAGES):
            inputs[key] = {"shape": (*how.size[::-1], 3), "dtype": "uint8"}
            inputs[key] |= {"with_first_row": True} if is_gel(key) else {}
        elif how.size:
            finger, cells = key.removeprefix(FORCE), how.size[::-1]
            inputs[key] = {"shape": (*cells, 3), "offsets": _CLIP}
            inputs[CONTACT + finger] = {"shape": cells, "dtype": "bool", "offsets": _CLIP}
            inputs[FORCE_VALID + finger] = {"shape": (), "dtype": "bool", "offsets": _CLIP}
    tasks = Counter(episode.task for episode in data.corpus.episodes)
    described = {
        "hands": HANDS[: size // POSE_SIZE],
        "inputs": inputs,
        "force_unit": data.force_unit,
        "without_shear": data.corpus.without_shear or None,
        "action": {"size": size, "chunk": choices.chunk},
        "anchor": choices.anchor,
        "fps": data.fps,
        "horizon": choices.horizon,
        "prompt": tasks.most_common(1)[0][0],
    }
    return Layout.parse(described, "the policy")
