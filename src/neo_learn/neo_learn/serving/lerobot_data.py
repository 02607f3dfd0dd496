"""A LeRobot checkpoint's layout. Only its dataset names the robot and the rate."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from neo_core.errors import NeoError
from neo_data.reading.actions import STATE
from neo_policy.layout import ACTION, Layout


@dataclass(frozen=True)
class TrainingSet:
    # Of the dataset's info.json.
    path: Path
    info: dict[str, Any]

    @classmethod
    def of(cls, checkpoint: Path, datasets: Path) -> Self:
        """From the copy in the checkpoint, or else from where its training read it."""
        path, run = checkpoint / "info.json", checkpoint / "train_config.json"
        if not path.is_file() and run.is_file():
            dataset = json.loads(run.read_bytes())["dataset"]
            path = Path(dataset.get("root") or datasets / dataset["repo_id"], "meta", "info.json")
        if not path.is_file():
            raise NeoError(
                f"{checkpoint}: does not say which robot and rate it is for; "
                "copy its dataset's meta/info.json into this folder"
            )
        info = json.loads(path.read_bytes())
        if not info.get("robot_type"):
            raise NeoError(f"{path}: has no robot_type; set it to the rig's embodiment")
        if "umi" in info["robot_type"].lower():
            raise NeoError(
                f"{checkpoint}: learned poses in a handheld's tracking frame, which mean nothing "
                "to an arm; train on such episodes with `neo train policy`"
            )
        return cls(path, info)

    def inputs(
        self, read: Collection[str], renames: Mapping[str, str], offsets: list[int]
    ) -> dict[str, Any]:
        """The state, and the cameras among what the model reads, as it saw them in training.

        LeRobot lists every other column as an input too, but its models read none of them.
        """
        inputs, clip = {}, {} if offsets == [0] else {"offsets": offsets}
        for key, feature in self.info["features"].items():
            shape = feature["shape"]
            if key == STATE:
                inputs[key] = {"shape": shape, **clip}
            elif feature["dtype"] in ("video", "image") and renames.get(key, key) in read:
                size = shape[:2] if shape[2] == 3 else shape[1:]
                inputs[key] = {"shape": [*size, 3], "dtype": "uint8", **clip}
        return inputs

    def layout(self, inputs: dict[str, Any], chunk: int, horizon: int) -> Layout:
        features = self.info["features"]
        is_dual = any("right_wrist_view" in key for key in features)
        action = {"key": ACTION, "size": features[ACTION]["shape"][0], "chunk": chunk}
        if isinstance(names := features[ACTION].get("names"), list):
            action["names"] = list(map(str, names))
        data = {
            "hands": ["left", "right"][: 1 + is_dual],
            "inputs": inputs,
            "stretch": False,
            "action": action,
            "embodiment": self.info["robot_type"],
            "fps": self.info["fps"],
            "horizon": horizon,
            "prompt": self._only_task(),
        }
        return Layout.parse(data, str(self.path))

    def _only_task(self) -> str:
        tasks = self.path.with_name("tasks.parquet")
        if self.info.get("total_tasks") != 1 or not tasks.is_file():
            return ""
        import pyarrow.parquet  # Late, since few checkpoints lie beside their dataset.

        (row,) = pyarrow.parquet.read_table(tasks).to_pylist()
        return next(text for text in row.values() if isinstance(text, str))
