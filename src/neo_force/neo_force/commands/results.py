"""What `neo force` does with readings, wherever they come from: it counts, stores and reports."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from neo_core.console.command import Outcome
from neo_core.errors import NeoError
from neo_force.archive import Archive, FieldInfo
from neo_force.interface import Reading

_KINDS = {
    "speckle": "a speckled gel",
    "dots": "a gel with dots",
    "shaded": "a plain shaded gel",
    "shaded_dots": "a shaded gel with dots",
}


def describe(info: FieldInfo) -> str:
    """Return the kind of sensor, and what a user might wrongly expect of it."""
    return _KINDS.get(info.kind, info.kind) + (
        "" if info.measures_shear else ", shear not measured"
    )


def check_output(flag: str, path: Path | None, suffix: str, source: Path | None) -> None:
    if path and (
        path.suffix.lower() != suffix
        or path.is_dir()
        or (source and path.resolve() == source.resolve())
    ):
        raise NeoError(f"{path}: {flag} must name a {suffix} file other than the input")


class Results:
    """The readings of one input, which `source` names in messages.

    With `out`, they go into that .npz file.
    """

    def __init__(
        self, source: str, info: FieldInfo, out: Path | None, resources: ExitStack
    ) -> None:
        self._source, self._info, self._out = source, info, out
        self._archive = Archive(out, info, resources) if out else None
        self._problems: Counter[str] = Counter()
        self._valid = self._touching = 0

    def add(self, reading: Reading, stamp_ns: int | None = None) -> None:
        if reading.valid:
            self._valid += 1
            self._touching += bool(reading.contact.any())
        else:
            self._problems[reading.problem] += 1
        if self._archive:
            self._archive.add(reading, stamp_ns)

    def finish(self) -> Outcome:
        """Writes the file. Raises NeoError, and writes none, if no frame was valid."""
        info, problems = self._info, self._problems.most_common()
        count = self._valid + self._problems.total()
        if not self._valid:
            cause = problems[0][0] if problems else "it ended too soon"
            raise NeoError(f"{self._source}: no valid frame among {count}: {cause}")
        if self._archive:
            self._archive.commit()
        rows, cols = info.shape
        unit = "newtons" if info.unit == "N" else "relative units"
        lines = [
            f"{self._out or self._source}: {count} fields of {cols}×{rows} cells, in {unit}, "
            f"from {describe(info)}",
            f"{self._touching} with contact",
            *(f"{number} invalid: {problem}" for problem, number in problems),
        ]
        data = {"out": self._out, "frames": count, "valid": self._valid, "problems": dict(problems)}
        data["with_contact"] = self._touching
        return Outcome("\n".join(lines), data | info.labels() | {"lattice": [rows, cols]})
