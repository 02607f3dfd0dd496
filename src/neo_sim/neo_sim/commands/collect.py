"""`neo sim collect`: the experts' successes, into NeoData."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from neo_core.command import Outcome, progress, stderr
from neo_core.errors import NeoError
from neo_sim import running
from neo_sim.collecting.episode import Manner
from neo_sim.collecting.run import Attempt, collect

_MOST_NUDGE_MM = 20


def add_arguments(parser: ArgumentParser) -> None:
    running.add_arguments(parser, "successes to keep for each task")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DATASET",
        help="the dataset to create or add to; with several tasks, a folder of one dataset each "
        "(default: out/neosim/TASK)",
    )
    parser.add_argument(
        "--policy", choices=["expert"], default="expert", help="who demonstrates: only the expert"
    )
    parser.add_argument(
        "--nudge-mm",
        type=float,
        default=0.0,
        metavar="MM",
        help="push the expert off its course by about this much, so that it shows how to recover",
    )
    parser.add_argument(
        "--handheld", action="store_true", help="write the episodes as a TacUMI would record them"
    )


def run(args: Namespace) -> Outcome:
    if not 0 <= args.nudge_mm <= _MOST_NUDGE_MM:
        raise NeoError(f"--nudge-mm is {args.nudge_mm}; give 0 to {_MOST_NUDGE_MM}")
    stages, engine = running.stages(args), running.engine(args)
    manner = Manner(args.nudge_mm / 1000, args.handheld)
    tasks, lines = [], []
    for stage in stages:
        name, attempts = stage.task.name, list[Attempt]()
        out = args.out if args.out and len(stages) == 1 else (args.out or Path("out/neosim")) / name
        made = collect(stage, out, args.episodes, args.seed, engine, manner)
        for _ in progress(_kept(name, made, attempts), name, args.episodes):
            pass
        counts = Counter(attempt.status for attempt in attempts)
        tally = ", ".join(f"{count} {status}" for status, count in counts.items())
        lines.append(f"{out}: episodes of {name}: {tally}")
        task: dict[str, Any] = {"name": name, "dataset": str(out), "episodes": args.episodes}
        tasks.append(task | {"seeds": [asdict(attempt) for attempt in attempts]})
    return Outcome("\n".join(lines), {"tasks": tasks})


def _kept(name: str, made: Iterator[Attempt], attempts: list[Attempt]) -> Iterator[Attempt]:
    for attempt in made:
        attempts.append(attempt)
        if attempt.status == "failed":
            stderr.print(f"{name}: seed {attempt.seed} is left out: {attempt.message}")
        else:
            yield attempt
