"""Fills the report's tables 3 and 4 on NeoSim with one recipe, and remakes the shipped weights.

Each step is a `neo` command whose result and CPU time are kept in FOLDER. The same command line
therefore resumes, and one for other cells reuses the demonstrations and policies that are there.
Results are found by name alone, so give a new FOLDER after a change to the recipe or to Neo.
"""

import json
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from safetensors.torch import load_file, save_file

from measure import NEO, cpu_now
from neo_eval.intervals import wilson
from neo_learn import pretrained
from neo_learn.policy.config import TouchInput
from neo_learn.training import checkpoint
from neo_sim.tasks.config import Task

# Fields that are read from the gels' images teach how those err. True fields are three times
# quicker to collect, so they give the many layouts that vision needs.
DEMONSTRATIONS = {"measured": ["--measured-force"], "layouts": ["--per-layout", 1, "--seed", 300]}
# One round of DAgger follows. The policy's replies come late, as they do on an arm.
CORRECTIONS = ["--latency", 200, "--per-layout", 1, "--seed", 3000]
# A task that hides nothing from the cameras gets half as many.
EPISODES = {"measured": 60, "layouts": 120, "corrections": 240}
# The corrections end soon after a task's hardest part: the chip's grasp, and the port's mouth.
MAX_STEPS, USUAL_MAX_STEPS = {"grasp_chip": 60, "plug_usb": 340}, 300
# The demonstrations have the sets of gels 0 to 3.
CONDITIONS = {
    "own sensor": [],
    "200 ms late": ["--latency", 200],
    "another unit": ["--gels", 4],
    "softer gel": ["--sensor", "soft"],
    "shaded gel with dots": ["--sensor", "shaded_dots"],
}


class Steps:
    """Runs each `neo` command once, and adds up the CPU time that its results took."""

    def __init__(self, folder: Path, jobs: list[str]) -> None:
        self.folder, self._jobs = folder, jobs

    def run(self, name: str, *arguments: object) -> dict:
        path = self.folder / "results" / f"{name}.json"
        if not path.exists():
            command, start_s = [*map(str, arguments), "--json"], cpu_now()
            print("neo", *command, file=sys.stderr)
            done = subprocess.run([*NEO, *command], stdout=subprocess.PIPE, check=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(json.loads(done.stdout) | {"cpu_s": cpu_now() - start_s}))
        return json.loads(path.read_text())

    def policy(self, task: str, touch: str) -> tuple[Path, float]:
        """Return a trained policy's folder, and the CPU seconds of its data and its training.

        Variants that read the same streams learn from the same corrections.
        """
        reads_images = touch in ("concatenated", "images")
        stream, corrected = ("tactile", "images") if reads_images else ("force", "neoforce")
        collect = ["sim", "collect", "--task", task, "--streams", "wrist", stream, *self._jobs]
        spent_s = {}

        def make(name: str, *command: object) -> Path:
            out = self.folder / f"{task}_{name}"
            spent_s[name] = self.run(out.name, *command, "--out", out)["cpu_s"]
            return out

        def collected(part: str, *options: object) -> Path:
            episodes = EPISODES[part] // (1 if Task.load(task).has_hidden_values else 2)
            return make(f"{part}_{stream}", *collect, *options, "--episodes", episodes)

        def first(variant: str) -> Path:
            return make(f"{variant}_first", *train, "--touch", variant, "--steps", 5000)

        train = ["train", "policy", *(collected(it, *DEMONSTRATIONS[it]) for it in DEMONSTRATIONS)]
        # Plug USB's images take 12 GB. Streaming them would count their decoding many times over.
        train += ["--feed", "resident"] if reads_images else []
        options = [*CORRECTIONS, "--max-steps", MAX_STEPS.get(task, USUAL_MAX_STEPS)]
        corrections = collected("corrections", "--policy", first(corrected), *options)
        return make(touch, *train, corrections, "--init", first(touch)), sum(spent_s.values())

    def cell(self, task: str, touch: str, condition: str, episodes: int) -> str:
        """Return a policy's success rate in percent, with its 95% interval."""
        policy, _ = self.policy(task, touch)
        command = ["sim", "eval", "--task", task, "--policy", policy, "--measured-force"]
        command += ["--episodes", episodes, *CONDITIONS[condition], *self._jobs]
        (score,) = self.run(f"{policy.name} {condition} {episodes}", *command)["tasks"]
        return "{:.0f} ({:.0f}–{:.0f})".format(
            *(100 * share for share in wilson(score["successes"], episodes))
        )


def table(steps: Steps, args: Namespace, tasks: list, touches: list, conditions: list) -> None:
    tasks, touches = args.task or tasks, args.touch or touches
    conditions = args.condition or conditions
    print("| Task | `--touch` | Core-minutes |", " | ".join(conditions), "|")
    print("|---" * (3 + len(conditions)) + "|")
    for task in tasks:
        for touch in touches:
            cells = [steps.cell(task, touch, name, args.episodes) for name in conditions]
            minutes = steps.policy(task, touch)[1] / 60
            print(f"| {task} | {touch} | {minutes:.0f} |", " | ".join(cells), "|", flush=True)


def ship(checkpoints: dict[str, Path]) -> None:
    """Copy checkpoints into the package, with the layers' weights in half precision."""
    for name, folder in checkpoints.items():
        (out := pretrained.WEIGHTS / name).mkdir(parents=True, exist_ok=True)
        # The description names the first policy by its path, which means nothing elsewhere.
        description = (folder / checkpoint.DESCRIPTION).read_text()
        (out / checkpoint.DESCRIPTION).write_text(description.replace(f"{folder.parent}/", ""))
        weights = load_file(folder / checkpoint.WEIGHTS)
        weights |= {key: weights[key].half() for key in weights if key.endswith(".weight")}
        save_file(weights, out / checkpoint.WEIGHTS)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("what", choices=["table3", "table4", "weights"])
    add("folder", type=Path, metavar="FOLDER")
    add("--task", nargs="+", choices=Task.shipped(), help="only these tasks")
    add("--touch", nargs="+", choices=get_args(TouchInput), help="only these variants")
    add("--condition", nargs="+", choices=list(CONDITIONS), help="only these columns")
    add("--episodes", type=int, default=100, help="seeds for each cell")
    add("--jobs", help="cores for collecting and scoring; by default, all")
    args = parser.parse_args()
    steps = Steps(args.folder, ["--jobs", args.jobs] if args.jobs else [])
    if args.what == "table3":
        table(steps, args, list(pretrained.TASKS), list(get_args(TouchInput)), list(CONDITIONS))
    elif args.what == "table4":
        table(steps, args, Task.shipped(), ["neoforce"], ["own sensor"])
    else:
        made = {task: steps.policy(task, "neoforce")[0] for task in pretrained.TASKS}
        made["grasp_chip_without_touch"] = steps.policy("grasp_chip", "none")[0]
        ship(made | {"neoforce": args.folder / "plug_usb_neoforce_first" / "neoforce"})


if __name__ == "__main__":
    main()
