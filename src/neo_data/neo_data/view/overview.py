"""All episodes at a glance, as columns: ten thousand of them make a few hundred kilobytes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neo_core.errors import NeoError
from neo_data.curate.findings import Finding
from neo_data.curate.report import Report
from neo_data.layout import read_json
from neo_data.reading.catalog import Catalog

LABELS = ("scene", "objects", "operator", "outcome")


def overview(catalogs: Sequence[Catalog]) -> dict[str, Any]:
    return {"datasets": [_dataset(catalog) for catalog in catalogs]}


def _dataset(catalog: Catalog) -> dict[str, Any]:
    indices, tasks = catalog.indices.tolist(), catalog.episode_tasks()
    return {
        "name": catalog.root.name,
        "embodiment": str(catalog.info.get("robot_type") or "unknown"),
        "indices": indices,
        "durations_s": (catalog.lengths / catalog.fps).round(2).tolist(),
        "tasks": ["; ".join(tasks[index]) for index in indices],
    }


def labels(catalog: Catalog) -> list[dict[str, list[str]]]:
    """For each episode, what the operator set. `objects` is a list that people separate freely."""
    return [_labels(catalog.layout.record(index)) for index in catalog.indices.tolist()]


def _labels(record: Path) -> dict[str, list[str]]:
    try:
        found = read_json(record)["labels"]
        return {key: _values(key, found[key]) for key in LABELS if found.get(key)}
    except (NeoError, OSError, AttributeError, KeyError, TypeError):
        return {}  # Another maker's episode has no record, and curation names a damaged one.


def _values(key: str, value: object) -> list[str]:
    parts = re.split("[,;]", str(value)) if key == "objects" else [str(value)]
    return [part.strip() for part in parts if part.strip()]


def verdicts(catalog: Catalog, report: Report) -> list[dict[str, Any]]:
    """Each verdict, with the kinds of finding behind it. Notes are behind none."""
    judgements = map(report.episode, catalog.indices.tolist())
    return [{"verdict": each.verdict, "faults": _faults(each.findings)} for each in judgements]


def _faults(findings: list[Finding]) -> list[str]:
    return list(dict.fromkeys(f"{it.check}: {it.kind}" for it in findings if it.effect != "note"))
