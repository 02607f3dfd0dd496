"""What the benchmarks share: CPU timing, the peers' environment, and figures beside targets."""

import compileall
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

from rich.console import Console
from rich.table import Table

T = TypeVar("T")

BENCH = Path(__file__).parent
PEERS = BENCH.parent / ".venv-lerobot"
REAL_GELS = Path(os.environ.get("NEO_TEST_DATA", BENCH.parents[1] / "shared/data")) / "tactile/real"
NEO = [sys.executable, "-m", "neo_bringup.cli"]
# Linux counts a parent's memory toward its child's peak, so a small process starts the command.
_STARTER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}", file=sys.stderr)
sys.exit(status != 0)
"""


def sized(short: T, full: T) -> T:
    """Choose a benchmark's size. It is short unless `make bench FULL=1` asks for the long runs."""
    return full if os.environ.get("NEO_BENCH_FULL") else short


def cpu_now() -> float:
    """CPU seconds so far, of every thread and of the children that were waited for."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + ended.ru_utime + ended.ru_stime


def process_cpu_s(pid: int) -> float:
    """CPU seconds so far of a process that is still running."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def family_cpu_s(pid: int) -> float:
    """With its children, running or ended."""
    with suppress(OSError):
        ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        own_s = process_cpu_s(pid) + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
        return own_s + sum(map(family_cpu_s, children(pid)))
    return 0.0


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time that `work` took in so many runs."""
    spent = []
    for _ in range(repeats):
        start = cpu_now()
        work()
        spent.append(cpu_now() - start)
    return min(spent)


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    wall_s: float
    # Of the largest process.
    peak_mb: float
    stdout: str


def run(command: Sequence[object], env: dict[str, str] | None = None) -> Usage:
    """Run a command to its end and measure it with its children. A failure raises."""
    words, start = [str(word) for word in command], time.monotonic()
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        starter = [sys.executable, "-IS", "-c", _STARTER, *words]
        process = subprocess.run(starter, stdout=out, stderr=err, env=env, check=False)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{out.read()}\n{err.read()[-4000:]}")
        cpu_s, peak_kb = map(float, err.read().splitlines()[-1].split())
        return Usage(cpu_s, time.monotonic() - start, peak_kb / 1024, out.read())


def compile_source() -> None:
    """An installed Neo is compiled already, whatever PYTHONDONTWRITEBYTECODE says."""
    compileall.compile_dir(BENCH.parent / "src", quiet=1)


def chosen(names: Collection[str], beginnings: Sequence[str]) -> list[str]:
    """The rows that a command line names, or all of them."""
    for beginning in beginnings:
        if not any(name.startswith(beginning) for name in names):
            sys.exit(f"no row begins with '{beginning}'; there are: {'; '.join(names)}")
    return [name for name in names if name.startswith(tuple(beginnings) or "")]


def peer_env(*paths: Path) -> dict[str, str]:
    """For the peers' Python, with these folders ahead of its own packages."""
    # The ROS wheels put their libraries on this process's path, and no peer should load those.
    dropped = ("LD_LIBRARY_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE", "PYTHONPATH")
    env = {name: value for name, value in os.environ.items() if name not in dropped}
    env |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(PEERS / "cache")}
    return env | {"PYTHONPATH": os.pathsep.join(map(str, paths))} if paths else env


def peer(script: str, *args: object, v21: bool = False) -> Any:
    """Run bench/peers/SCRIPT beside LeRobot 0.7.1, or 0.3.3, and return the JSON it prints last."""
    env = peer_env(PEERS / ("v2.1" if v21 else "serving"))
    usage = run([PEERS / "bin" / "python", BENCH / "peers" / script, *args], env)
    return json.loads(usage.stdout.splitlines()[-1])


class Report:
    """A table of figures beside their targets. End a benchmark with `sys.exit(report.finish())`."""

    def __init__(self, title: str) -> None:
        self._table = Table("Figure", "Measured", "Target", "", title=title)
        self._missed = False

    def figure(self, name: str, value: float, unit: str = "") -> None:
        """A measurement that has no target."""
        self._table.add_row(name, _show(value, unit))

    def at_least(self, name: str, value: float, target: float, unit: str = "") -> None:
        self._check(name, _show(value, unit), f"≥ {_show(target, unit)}", value >= target)

    def at_most(self, name: str, value: float, target: float, unit: str = "") -> None:
        self._check(name, _show(value, unit), f"≤ {_show(target, unit)}", value <= target)

    def finish(self) -> int:
        """Print the table. The result is an exit status: 1 if a target was missed."""
        Console(markup=False, width=120).print(self._table)
        return int(self._missed)

    def _check(self, name: str, value: str, target: str, met: bool) -> None:
        self._table.add_row(name, value, target, "met" if met else "MISSED")
        self._missed |= not met


def _show(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return number + ("" if unit in ("", "×", "%") else " ") + unit
