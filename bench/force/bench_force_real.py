"""The shipped converters on public recordings of real sensors, beside gs_sdk.

NEO_TEST_DATA names the public test files, and GS_SDK a checkout of joehjhuang/gs_sdk. Arguments
name more folders of ball presses, laid out as `Balls.of_folder` says.
"""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from measure import REAL_GELS, Report, cpu_seconds
from neo_force.converter import open_converter
from neo_force.field import view_size
from neo_force.summary import summarise
from support import real_presses
from support.real_presses import Balls, clip, drifted, rgb

GS_SDK = os.environ.get("GS_SDK")
MINI_MM_PER_PX = 0.0634
ROUNDS = 5


def gs_sdk(reference: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Its contact for an RGB frame, with its shipped model. It finds the depth on the way."""
    sys.path.insert(0, GS_SDK)
    from gs_sdk.gs_reconstruct import Reconstructor

    model = Reconstructor(f"{GS_SDK}/examples/models/nnmodel.pth", device="cpu")
    model.load_bg(cv2.cvtColor(reference, cv2.COLOR_RGB2BGR))
    return lambda it: model.get_surface_info(cv2.cvtColor(it, cv2.COLOR_RGB2BGR), MINI_MM_PER_PX)[2]


def add_contact(report: Report, name: str, balls: Balls) -> None:
    report.at_least(f"{name}: IoU of {len(balls.frames)} presses", balls.median_iou(), 0.8)
    if open_converter(None, balls.reference).kind == "shaded":
        report.figure("  in grey", balls.in_grey().median_iou())
    if GS_SDK:
        report.figure("  gs_sdk", balls.median_iou(gs_sdk(balls.reference)))


def add_speed(report: Report, name: str, reference: np.ndarray, frames: list) -> None:
    """Every frame is in contact. The two take turns."""
    jobs = [open_converter(None, reference), *([gs_sdk(reference)] if GS_SDK else [])]
    rounds = [
        [cpu_seconds(lambda job=job: list(map(job, frames))) for job in jobs] for _ in range(ROUNDS)
    ]
    ours, *theirs = 1e3 * np.median(rounds, axis=0) / len(frames)
    report.figure(f"{name}: image to field", ours, "ms")
    for ms in theirs:
        report.figure("  gs_sdk, image to depth", ms, "ms")
        report.at_least("  Neo over gs_sdk", ms / ours, 4, "×")


def add_rest(report: Report) -> None:
    folder = REAL_GELS / "mini_plain_rest"
    convert = open_converter(None, rgb(folder / "background.jpg"))
    readings = [convert(rgb(path)) for path in sorted(folder.glob("1*.jpg"))]
    touched = max(100 * reading.contact.mean() for reading in readings)
    report.at_most(f"A free Mini: most of the pad in contact, of {len(readings)}", touched, 2, "%")


def add_faint(report: Report) -> None:
    """Soft and light presses, which may be taken for a free gel."""
    found = {"AllSight": real_presses.allsight_readings(REAL_GELS)}
    for name in ("foam_brick_1", "foam_brick_2"):
        frames, force_n = real_presses.wedge_forces(REAL_GELS, name)
        found[name] = list(open_converter(None, frames[0]).many(frames)), force_n
    for name, (readings, force_n) in found.items():
        touching = np.array([reading.contact.any() for reading in readings])
        report.figure(f"{name}: greatest force", force_n.max(), "N")
        report.figure("  greatest that reads as zero", force_n[~touching].max(), "N")
        report.figure("  found, of the frames over 4 N", 100 * touching[force_n > 4].mean(), "%")


def add_drift(report: Report, name: str, balls: Balls) -> None:
    still, moved = (open_converter(None, balls.reference) for _ in range(2))
    touched = 100 * moved(drifted(balls.reference)).contact.mean()
    report.at_most(f"{name}, drifted: free pad in contact", touched, 0, "%")
    changes = [
        abs(moved(drifted(frame)).force[..., 2].sum() / still(frame).force[..., 2].sum() - 1)
        for frame in balls.frames
    ]
    report.at_most("  median change of a press", 100 * np.median(changes), 10, "%")
    report.at_most("  largest", 100 * max(changes), 10, "%")


def slips(reference: np.ndarray, frames: list) -> list[float]:
    """Return `slip` in each frame that has contact."""
    convert = open_converter(None, reference)
    size, readings = view_size(None, convert.shape), convert.many(frames)
    return [summarise(it.force, it.contact, size).slip for it in readings if it.contact.any()]


def add_slip(report: Report, still: Balls) -> None:
    report.figure("Still presses: median slip", np.median(slips(still.reference, still.frames)))
    found: dict[str, list] = {"slip": [], "held": []}
    for path in sorted(REAL_GELS.glob("mini_dots_grasps/*.avi")):
        frames = clip(path)
        values = slips(frames[0], frames) or [0]
        found[path.stem.rpartition("_")[2]].append(np.percentile(values, [50, 90]))
    areas = (np.array(found["slip"])[:, None] > found["held"]).mean((0, 1))
    report.figure("Grasps that slipped: area under the ROC curve, by median slip", areas[0])
    report.figure("  by its 90th percentile", areas[1])


def grasps() -> list[Path]:
    """The robot's grasps, but for the one that starts with a dent."""
    clips = sorted(REAL_GELS.glob("mini_dots_grasps/*.avi"))
    return [path for path in clips if not path.name.startswith("ball_white_thread")]


def recordings() -> Iterator[tuple[np.ndarray, list]]:
    """Every set that has an unloaded image, and whose frames are all sound."""
    for folder, reference, frames in (
        ("mini_dots_ball", "reference.jpg", "frames/*"),
        ("mini_plain_objects", "background.jpg", "*"),
        ("mini_plain_rest", "background.jpg", "*"),
        ("plain_known_depth", "background.jpg", "*.jpg"),
        ("gelslim_ball", "ref.jpg", "*"),
        ("oblique_dots_ball", "bg-0.jpg", "*"),
        ("allsight_force", "ref_frame.jpg", "*.jpg"),
        ("fingervision_weights", "frames/0.00_0.00_0.00_0.00_0.jpg", "frames/*"),
    ):
        yield (
            rgb(REAL_GELS / folder / reference),
            list(map(rgb, sorted((REAL_GELS / folder).glob(frames)))),
        )
    digit = real_presses.digit_balls(REAL_GELS)
    yield digit.reference, digit.frames
    for path in [
        *sorted(REAL_GELS.glob("wedge_force/*.avi")),
        REAL_GELS / "tactip/east.avi",
        *grasps(),
    ]:
        frames = clip(path)
        yield frames[0], frames


def add_refusals(report: Report) -> None:
    valid = [
        reading.valid
        for reference, frames in recordings()
        for reading in open_converter(None, reference).many(frames)
    ]
    report.at_most(f"Refused, of {len(valid)} sound frames", 100 * (1 - np.mean(valid)), 1, "%")


if __name__ == "__main__":
    if not REAL_GELS.is_dir():
        print("Skipped: NEO_TEST_DATA does not name the public test files")
        sys.exit(0)
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    threadpool_limits(1)
    table = Report("The shipped converters on real sensors, with no profile, in CPU time")
    mini, digit = real_presses.mini_balls(REAL_GELS), real_presses.digit_balls(REAL_GELS)
    sets = {
        "Mini with dots": mini,
        "DIGIT": digit,
        "A lab's gel": real_presses.lab_balls(REAL_GELS),
    }
    sets |= {Path(folder).name: Balls.of_folder(Path(folder)) for folder in sys.argv[1:]}
    for title, presses in sets.items():
        add_contact(table, title, presses)
    errors_mm = real_presses.depth_errors_mm(REAL_GELS)
    table.at_most("Depth, RMS", float(np.sqrt(np.mean(errors_mm**2))), 0.08, "mm")
    add_rest(table)
    add_faint(table)
    for title, presses in sets.items():
        add_drift(table, title, presses)
    add_refusals(table)
    add_slip(table, mini)
    add_speed(table, "Mini with dots", mini.reference, mini.frames)
    background, *objects = map(rgb, sorted(REAL_GELS.glob("mini_plain_objects/*.jpg")))
    add_speed(table, "Plain Mini", background, objects * 15)
    sys.exit(table.finish())
