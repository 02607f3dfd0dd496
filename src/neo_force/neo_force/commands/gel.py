"""`neo calibrate gel`: a sensor profile from presses of known force, or a sweep to get them."""

import argparse
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2

from neo_core.command import Outcome
from neo_core.errors import NeoError
from neo_core.images import Gray
from neo_core.poses import Transform
from neo_core.rig import Rig
from neo_core.schema import write_atomically
from neo_core.sensor import Gel, SensorProfile
from neo_force.calibration import guide, start, sweep
from neo_force.calibration.fit import Calibration, calibrate, fits_geometry
from neo_force.calibration.presses import Shots, read_log
from neo_force.calibration.session import MIN_PRESSES, Session, open_session, reference_of
from neo_force.tracking import Tracker, open_tracker


def _metres(millimetres: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", millimetres) or not 0.01 <= float(millimetres) <= 1000:
        raise argparse.ArgumentTypeError(f"'{millimetres}' is not a length of 0.01 to 1000 mm")
    return float(f"{millimetres}e-3")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def length(
        group: argparse._ActionsContainer, name: str, text: str, count: int | None = None
    ) -> None:
        group.add_argument(
            f"--{name}-mm",
            dest=f"{name}_m".replace("-", "_"),
            type=_metres,
            nargs=count,
            metavar="MM",
            help=text,
        )

    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--rig", help="press a ball on a finger of this running rig, guided")
    source.add_argument("--images", type=Path, help="a folder or a video of presses")
    source.add_argument("--sweep", action="store_true", help="write an arm's targets as a CSV")
    parser.add_argument("--out", type=Path, required=True, help="the profile, or the targets")
    parser.add_argument(
        "--sensor", metavar="PROFILE", help="take view, warp, mask and depth from it"
    )
    length(parser, "view", "width and height of the gel that the image shows", 2)
    length(parser, "max-depth", "how deep the gel may be pressed")
    length(parser, "thickness", "the gel's thickness, if known")
    length(parser, "camera", "from the camera to the contact surface, if known")
    parser.add_argument(
        "--corners",
        type=float,
        nargs=8,
        metavar="PX",
        help="x y of the view's corners, clockwise from top left",
    )
    parser.add_argument(
        "--max-error",
        type=float,
        default=20,
        metavar="PERCENT",
        help="write no profile beyond this (default: 20)",
    )
    live = parser.add_argument_group("with --rig")
    live.add_argument("--finger", metavar="HAND/FINGER", help="such as left/tactile_left")
    live.add_argument("--presses", type=int, default=20)
    files = parser.add_argument_group("with --images")
    files.add_argument("--log", type=Path, metavar="CSV", help="forces or weights (default: ask)")
    files.add_argument("--reference", type=Path, metavar="IMAGE", help="the unloaded gel")
    files.add_argument(
        "--finger-frame",
        action="store_true",
        help="the log's axes are the finger's, so shear gets gains of its own",
    )
    arm = parser.add_argument_group("with --sweep")
    tip = arm.add_mutually_exclusive_group()
    length(tip, "ball", "the diameter of a ball tip")
    length(tip, "flat", "the width of a flat tip, at its widest")
    arm.add_argument(
        "--pad-pose", type=Path, metavar="YAML", help="the finger frame in the arm's base"
    )
    arm.add_argument("--grid", type=int, nargs=2, default=(5, 3), metavar=("COLS", "ROWS"))
    arm.add_argument("--tilts", type=float, nargs="+", default=sweep.TILTS_DEG, metavar="DEGREES")


def run(args: argparse.Namespace) -> Outcome:
    cv2.setNumThreads(1)
    _check_out(args.out, args.sweep)
    earlier = SensorProfile.load(args.sensor) if args.sensor else None
    if not (args.view_m or (earlier and earlier.gel)):
        raise NeoError("give --view-mm: lay a ruler on the gel, and read what the image spans")
    names = ("view_m", "max_depth_m", "thickness_m", "camera_distance_m")
    values = (args.view_m, args.max_depth_m, args.thickness_m, args.camera_m)
    measured = {name: value for name, value in zip(names, values, strict=True) if value}
    gel = start.first_guess(earlier, measured)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    if args.sweep:
        return _sweep(args, earlier, gel)
    base_for = partial(start.base_profile, args.out.stem, earlier, gel.view_m, args.corners)
    shots, log_path = _live(args, base_for) if args.rig else _from_files(args)
    log = read_log(log_path, shots)
    reference = reference_of(shots, log, args.reference)
    base = base_for(reference)
    session = open_session(shots, log, base, reference, args.finger_frame, bool(args.reference))
    return _report(args, log_path, session, calibrate(session, base, gel, measured))


def _check_out(out: Path, is_sweep: bool) -> None:
    suffixes = (".csv",) if is_sweep else (".yaml", ".yml")
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise NeoError(f"{out}: --out must name a {suffixes[0]} file")
    if out.exists():
        raise NeoError(f"{out} exists; give --out a new name, or move it away")


def _sweep(args: argparse.Namespace, earlier: SensorProfile | None, gel: Gel) -> Outcome:
    allowed = earlier and earlier.gel
    if not allowed and not args.max_depth_m:
        raise NeoError(
            "give --max-depth-mm, or a --sensor with a gel: too deep a press destroys it"
        )
    if allowed and gel.max_depth_m > allowed.max_depth_m:
        raise NeoError(f"{args.sensor} allows {allowed.max_depth_m * 1e3:g} mm; ask for no more")
    if not (args.ball_m or args.flat_m):
        raise NeoError("give --ball-mm or --flat-mm: a tilted tip reaches deeper than its centre")
    tip = sweep.Tip((args.ball_m or args.flat_m) / 2, flat=not args.ball_m)
    targets = list(sweep.sweep(gel.view_m, gel.max_depth_m, tip, args.grid, args.tilts))
    pad = Transform.load(args.pad_pose) if args.pad_pose else Transform()
    write_atomically(args.out, sweep.to_csv(targets, pad.matrix).encode())
    presses, deepest_m = targets[-1].press, max(target.depth_m for target in targets)
    frame = "the arm's base" if args.pad_pose else "the finger frame"
    text = f"{args.out}: {presses} presses, to {deepest_m * 1e3:g} mm deep, in {frame}"
    return Outcome(text, {"out": args.out, "presses": presses, "max_depth_m": deepest_m})


def _live(
    args: argparse.Namespace, base_for: Callable[[Gray], SensorProfile]
) -> tuple[Shots, Path]:
    # Imported late, since nothing else here needs ROS.
    from neo_force.nodes.snapshots import snapshots

    rig = Rig.load(args.rig)
    fingers = [stream.name for stream in rig.streams() if stream.kind == "tactile"]
    if args.finger not in fingers:
        raise NeoError(
            f"give --finger, one of rig {rig.name}'s: {', '.join(fingers) or 'it has none'}"
        )
    if args.presses < MIN_PRESSES or args.log:
        raise NeoError(
            f"a guided run takes {MIN_PRESSES} or more --presses, and writes its own log"
        )

    def tracker_of(reference: Gray) -> Tracker:
        return open_tracker(base_for(reference), reference)

    folder = args.out.with_name(f"{args.out.stem}_presses")
    with snapshots(rig.stream(args.finger).topic, rig.network) as grab:
        # A silent camera, a wrong view or a blank gel should show before twenty presses, not after.
        image = grab()
        if problem := tracker_of(image)(image).problem:
            raise NeoError(f"{args.finger}: {problem}")
        log = guide.weigh_live(grab, tracker_of, folder, args.presses)
    return Shots.open(log.parent), log


def _from_files(args: argparse.Namespace) -> tuple[Shots, Path]:
    shots = Shots.open(args.images)
    if args.log:
        return shots, args.log
    if (beside := args.images / guide.LOG_NAME).is_file():
        return shots, beside
    return shots, guide.weigh_images(shots, args.out.with_name(f"{args.out.stem}_{guide.LOG_NAME}"))


def _report(args: argparse.Namespace, log: Path, session: Session, result: Calibration) -> Outcome:
    figures, suspects, gel = result.figures(), result.suspects(), result.profile.dump()["gel"]
    # Not NAME.png, which may well be the user's image of that finger.
    write_atomically(plot := args.out.with_name(f"{args.out.stem}_fit.png"), result.plot())
    good = 100 * figures["held_out_error"] <= args.max_error
    lines = [
        "Error on {held_out_presses} held-out presses of {presses}: {held_out_error:.1%}, "
        "{held_out_rmse_n:.3f} N RMS, up to {largest_force_n:.2f} N".format(**figures)
        + f" ({plot})",
        *(f"Left out {name}: {problem}" for name, problem in list(session.skipped.items())[:10]),
    ]
    if suspects:
        lines.append(f"Far from their gauge, so check them in {log}: {', '.join(suspects[:10])}")
    if good:
        result.profile.model_copy(update={"calibration": figures}).save(args.out)
        lines.append(f"{args.out}: {_fitted(result.profile)}. Name it as the finger's `sensor`.")
    else:
        again = f", and give --images {log.parent} in place of --rig" if args.rig else ""
        lines.append(
            f"{args.out} not written: the error is above {args.max_error:g}%. "
            f"Correct {log} or raise --max-error{again}."
        )
    data = figures | {"out": args.out if good else None, "plot": plot, "gel": gel}
    return Outcome(
        "\n".join(lines), data | {"skipped": session.skipped, "suspects": suspects}, good
    )


def _fitted(profile: SensorProfile) -> str:
    gel = profile.gel
    assert gel
    if not fits_geometry(profile):
        return f"a gain of {gel.gain[2]:.3g}"
    return (
        f"reads as {gel.youngs_modulus_pa / 1e3:.0f} kPa, {gel.thickness_m * 1e3:.1f} mm thick, "
        f"with the camera at {gel.camera_distance_m * 1e3:.0f} mm"
    )
