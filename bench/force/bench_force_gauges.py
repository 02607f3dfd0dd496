"""`neo calibrate gel` on public recordings of real sensors with a force gauge.

NEO_TEST_DATA names the public test files.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from measure import NEO, REAL_GELS, Report, run
from neo_force.converter import open_converter
from support.real_presses import WEDGE, force_log, rgb


def calibrated(*options: object, log: list[dict] | None = None) -> dict:
    """Return what the command reports, however large its error is."""
    with TemporaryDirectory() as folder:
        options += ("--out", Path(folder) / "gel.yaml", "--max-error", 100, "--json")
        if log:
            options += ("--log", path := Path(folder) / "log.csv")
            rows = [log[0].keys(), *(row.values() for row in log)]
            path.write_text("\n".join(",".join(map(str, row)) for row in rows))
        return json.loads(run([*NEO, "calibrate", "gel", *options]).stdout)


def add_wedge(report: Report) -> None:
    result = calibrated("--images", *sorted(REAL_GELS.glob("wedge_force/*.avi")), *WEDGE)
    report.at_most("Wedge, objects left out", 100 * result["held_out_error"], 15, "%")


def add_fingervision(report: Report) -> None:
    # An image's name begins with its load.
    rows = force_log(REAL_GELS / "fingervision_weights")
    log = [row | {"object": row["image"].split("_")[0]} for row in rows]
    options = "--images", REAL_GELS / "fingervision_weights/frames", "--view-mm", 40, 30
    result = calibrated(*options, "--finger-frame", log=log)
    report.at_most("FingerVision, loads left out", 100 * result["held_out_error"], 20, "%")
    for axis, error in result["held_out_error_by_axis"].items():
        report.at_most(f"  {axis}", 100 * error, 20, "%")


def add_allsight(report: Report) -> None:
    """Its shear is logged in the rig's axes, so only the force along the finger is used."""
    rows = force_log(folder := REAL_GELS / "allsight_force")
    presses = [
        {"image": row["image"], "reference": row["reference"], "force": -float(row["fz_N"])}
        for row in rows
    ]
    places = [it | {"object": f"{row['site']} site"} for it, row in zip(presses, rows, strict=True)]
    for name, log in (("presses", presses), ("places", places)):
        result = calibrated("--images", folder, "--view-mm", 24, 24, log=log)
        report.figure(f"AllSight, {name} left out", 100 * result["held_out_error"], "%")


def add_digit(report: Report) -> None:
    """It has one press and no unloaded image, so its scale is fitted to the frames scored."""
    rows = force_log(folder := REAL_GELS / "digit_force")
    frames = [rgb(folder / row["image"]) for row in rows]
    readings = open_converter(None, frames[0]).many(frames)
    read = np.array([reading.force[..., 2].sum() for reading in readings])
    added_n = np.array([float(row["normal_N"]) - float(rows[0]["normal_N"]) for row in rows])
    errors_n = read * (read @ added_n) / (read @ read) - added_n
    error = np.linalg.norm(errors_n) / np.linalg.norm(added_n)
    report.figure("DIGIT, nothing left out", 100 * error, "%")
    report.figure("  greatest rise that reads as zero", added_n[read == 0].max(), "N")


if __name__ == "__main__":
    if not REAL_GELS.is_dir():
        print("Skipped: NEO_TEST_DATA does not name the public test files")
        sys.exit(0)
    table = Report("The error of calibrated force on real sensors, as a share of the RMS force")
    for add in (add_wedge, add_fingervision, add_allsight, add_digit):
        add(table)
    sys.exit(table.finish())
