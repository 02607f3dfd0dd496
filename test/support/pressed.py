"""Small datasets of a blob pressed ever harder into two fingers, and a NeoForce to suit them."""

import av
import numpy as np

from neo_core.measures import Measures
from neo_data.fields import FieldWriter, pack
from neo_data.writing.draft import Column, Draft, Force, Video
from neo_data.writing.writer import DatasetWriter
from neo_learn.neoforce.config import Config, EncoderConfig, Stack
from neo_observe.keys import POSE_NAMES

ROWS = 12
TINY = Config(
    encoder=EncoderConfig(width=64, layers=1, temporal_layers=1, grid=(8, 5)),
    decoder=Stack(width=64, layers=1),
    refiner_width=8,
    predictor=Stack(width=64, layers=1),
    prototypes=16,
)


def field(seed, frame, newtons=2.0):
    """A paraboloid whose place the seed sets. The first frame has no contact."""
    down, across = np.random.default_rng(seed).uniform((15, 25), (30, 55))
    rows, cols = np.mgrid[:45, :80]
    dome = np.maximum(1 - ((rows - down) ** 2 + (cols - across) ** 2) / 14**2, 0)
    force = dome[..., None] / dome.sum() * newtons * frame / ROWS * (0.3, -0.1, 1)
    return force.astype(np.float32)


def write(root, seeds, hands=("left",), unit="N", camera=True, newtons=2.0, invalid=(), plain=()):
    """An episode for each seed. With no `unit` there are no fields. The tool rises 1 mm a row.

    The fingers in `plain` measure no shear.
    """
    with DatasetWriter(root) as writer:
        for seed in seeds:
            folder = writer.new_draft_folder()
            folder.mkdir(parents=True)
            pose = np.tile(np.float32([seed, 0, 0, 0, 1, 0, -1, 0, 0, 0.05]), (ROWS, len(hands)))
            pose[:, 2::10] = np.arange(ROWS)[:, None] / 1000
            column = Column(pose, tuple(f"{hand}_{n}" for hand in hands for n in POSE_NAMES))
            columns = {"observation.state": column, "action": column}
            record = {"task": f"press {seed % 2}", "source": {"hash": f"{seed:064x}"}}
            draft = Draft("tacumi", columns, {}, record)
            for number, hand in enumerate(hands):
                if camera:
                    draft.videos[f"observation.images.{hand}_wrist_view"] = _film(
                        folder, hand, seed
                    )
                for finger in (f"{hand}_wrist_left", f"{hand}_wrist_right") if unit else ():
                    measures = Measures(shear=finger not in plain)
                    with FieldWriter(folder / finger, {"unit": unit} | measures.dump()) as fields:
                        for frame in range(ROWS):
                            force = field(seed + 100 * number, frame, newtons)
                            force[..., :2] *= measures.shear
                            fields.add(pack(force, force[..., 2] > 0, frame not in invalid))
                    draft.forces[finger] = Force(folder / finger, unit, measures)
            writer.add(draft)
    return root


def _film(folder, name, seed):
    with av.open(folder / f"{name}.mp4", "w") as file:
        stream = file.add_stream(
            "libx264", 30, width=64, height=36, options={"preset": "ultrafast"}
        )
        for frame in range(ROWS):
            image = np.full((36, 64, 3), (20 * frame, 30 * seed % 256, 90), np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        file.mux(stream.encode())
    return Video(folder / f"{name}.mp4", 64, 36, np.ones((3, 256), np.int64))
