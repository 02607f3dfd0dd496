"""What each node costs at a rate and at ten times that, and the commands that need a running rig.

Each node has its own process, and is fed by the simulated devices. bench_load.py has the recorder.
"""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import command_inputs as given
import node_rigs as rigs
from bench_commands import NEO, TRAIN, add_usage
from load_meters import Use
from measure import Report, chosen, compile_source, cpu_now, run
from neo_bringup.graph import Graph
from neo_bringup.supervisor import Supervisor
from neo_core.nodes.tool import Tool, tool
from neo_core.nodes.types import ros_type
from neo_policy.nodes.client import PolicyClient
from neo_policy.server import serving
from servers import listening
from support.policies import POSE, VIEW, Riser, layout_of

# One loop of the simulated hand.
SECONDS = 6
IMAGES = f"/{rigs.FINGER}/image_raw/compressed", "sensor_msgs/msg/CompressedImage"
MARKERS = f"/{rigs.FINGER}/markers", "visualization_msgs/msg/MarkerArray"
POSES = "/left/pose", "geometry_msgs/msg/PoseStamped"
INPUTS = "/left/input/pose", POSES[1]
TARGETS = "/left/target/pose", POSES[1]


def wait(ros: Tool, nodes: Supervisor, until: Callable[[], object]) -> None:
    if not ros.spin(180, lambda: nodes.check() or until()):
        sys.exit(f"{', '.join(nodes.processes)} did not get going")


def meter(report: Report, ros: Tool, nodes: Supervisor, output: tuple[str, str], name: str) -> None:
    """The rate is the one at which `output` arrives. If it is short, the machine was too busy."""
    heard: list[Any] = []
    topic, kind = output
    ros.node.create_subscription(ros_type(kind), topic, lambda _: heard.append(1), 500, raw=True)
    wait(ros, nodes, lambda: len(heard) > 3)
    ros.spin(1)
    pids = {node: process.pid for node, process in nodes.processes.items()}
    before, first, began_s = {n: Use.of(pid) for n, pid in pids.items()}, len(heard), monotonic()
    ros.spin(SECONDS)
    after, spent_s = {n: Use.of(pid) for n, pid in pids.items()}, monotonic() - began_s
    report.figure(f"{name}: {topic}", (len(heard) - first) / spent_s, "Hz")
    for node, use in after.items():
        share = 100 * (use.cpu_s - before[node].cpu_s) / spent_s
        report.figure(f"  {node}", share, f"% of a core, {use.memory_mb:.0f} MB")


def camera(report: Report, rate_hz: int) -> None:
    with rigs.started(rigs.finger(rate_hz), without=("force",)) as nodes, tool("bench") as ros:
        meter(report, ros, nodes, IMAGES, f"A camera of {rate_hz} Hz")


def tacumi(report: Report, rate_hz: int) -> None:
    with rigs.started(rigs.handheld(rate_hz)) as nodes, tool("bench") as ros:
        meter(report, ros, nodes, POSES, f"A tracker and an encoder of {rate_hz} Hz")


def force(report: Report, rate_hz: int) -> None:
    graph = rigs.finger(rate_hz)
    with rigs.started(graph, rigs.viewer(graph, "markers")) as nodes, tool("bench") as ros:
        meter(report, ros, nodes, MARKERS, f"A finger of {rate_hz} Hz")


def teleop(report: Report, rate_hz: int) -> None:
    graph = rigs.driven_arm(rate_hz)
    with rigs.started(graph, without=("camera",)) as nodes, tool("bench") as ros:
        # The arm follows from the start of a loop.
        ros.node.create_subscription(ros_type(TARGETS[1]), TARGETS[0], (sent := []).append, 1)
        wait(ros, nodes, lambda: sent)
        meter(report, ros, nodes, INPUTS, f"An arm that follows a tracker of {rate_hz} Hz")


def ready_policy(ros: Tool, nodes: Supervisor) -> PolicyClient:
    client = PolicyClient(ros)
    wait(ros, nodes, lambda: client.status and not client.status.obstacle)
    client.connect(60)
    return client


def policy(report: Report, rate_hz: int) -> None:
    inputs = {POSE: {"shape": [10]}, VIEW: {"shape": [126, 224, 3], "dtype": "uint8"}}
    graph, layout = rigs.arm(), layout_of(inputs, action={"size": 10, "chunk": 50})
    with (
        serving(Riser(layout)) as url,
        rigs.started(graph, *graph.policy(url, horizon=30 // rate_hz)) as nodes,
        tool("bench") as ros,
    ):
        ready_policy(ros, nodes).start()
        meter(report, ros, nodes, TARGETS, f"A policy that is asked at {rate_hz} Hz")


def world(report: Report) -> None:
    graph = Graph.of("fr3", sim=True, task="grasp_chip")
    with rigs.started(graph, without=("force",)) as nodes, tool("bench") as ros:
        meter(report, ros, nodes, IMAGES, "Grasp Chip, with one gel's camera watched")
        add_usage(report, "sim reset", run([NEO, "sim", "reset"]))


def clients(report: Report) -> None:
    graph, episodes = rigs.arm(), {seconds: given.episode(seconds) for seconds in (6, 60)}
    with (
        serving(Riser(layout_of({POSE: {"shape": [10]}}))) as url,
        rigs.started(graph, *graph.policy(url), without=("camera",)) as nodes,
    ):
        with tool("bench") as ros:
            ready_policy(ros, nodes)
        for verb in ("arm", "policy"):
            add_usage(report, f"{verb} status", run([NEO, verb, "status"]))
        for seconds, root in episodes.items():
            usage = run([NEO, "replay", root, "--rig", graph.rig_file, "--dry-run"])
            add_usage(report, f"replay --dry-run: {seconds} s", usage)


def serve(report: Report) -> None:
    run([NEO, "train", "policy", given.dataset(1), "--touch", "none", *TRAIN.format(n=1).split()])
    began_s = cpu_now()
    with listening([NEO, "serve", "out/it", "--port", 0]):
        pass
    report.figure("serve, until it listens", cpu_now() - began_s, "s of CPU")


def whole(words: str, report: Report) -> None:
    Graph.of("tacumi", sim=True)  # Its take is rendered once.
    add_usage(report, words, run([NEO, *words.split()]))


def both(row: Callable[[Report, int], None], rate_hz: int, report: Report) -> None:
    for times in (1, 10):
        row(report, times * rate_hz)


RATES_HZ = {camera: 30, tacumi: 100, force: 3, teleop: 50, policy: 1}
ROWS = {row.__name__: partial(both, row, rate_hz) for row, rate_hz in RATES_HZ.items()}
ROWS |= {row.__name__: row for row in (world, clients, serve)}
ROWS |= {words: partial(whole, words) for words in ("doctor tacumi --sim", "demo --takes 1")}


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"how they begin: {'; '.join(ROWS)}")
    names, report = chosen(ROWS, parser.parse_args().rows), Report("Nodes, and their commands")
    os.environ.setdefault("ROS_DOMAIN_ID", "107")
    compile_source()
    with TemporaryDirectory() as folder, chdir(folder):
        for name in names:
            ROWS[name](report)
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
