"""A recorder's process with publishers to feed it, and `neo record` on a terminal."""

import os
import pty
import select
import subprocess
import time
from array import array
from contextlib import contextmanager
from pathlib import Path

import yaml
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from neo_core.nodes.base import LATCHED, header
from support.bags import jpeg, numbered_image
from support.ros import NEO, call, node_process, probe, process, wait_for

CAMERA = "/left/wrist/image_raw/compressed"


class Bench:
    def __init__(self, node, folder):
        self.node, self.bags = node, folder / "bags"
        self.camera_stamps = []
        self.cameras = [node.create_publisher(CompressedImage, CAMERA, 100)]
        # Best effort, which a reliable subscription would never hear.
        self._pose = node.create_publisher(PoseStamped, "/left/pose", qos_profile_sensor_data)
        self._gripper = node.create_publisher(JointState, "/left/gripper", 100)
        node.create_publisher(String, "/note", LATCHED).publish(String(data="sent once"))
        self.timer = node.create_timer(1 / 30, self._publish)

    def _publish(self):
        now = time.time_ns()
        for camera in self.cameras:
            camera.publish(CompressedImage(header=header(now), data=array("B", self._picture())))
        self._pose.publish(PoseStamped(header=header(now)))
        self._gripper.publish(JointState(header=header(now), name=["gripper"], position=[0.0]))
        self.camera_stamps.append(now)

    def _picture(self):
        return jpeg(numbered_image("wrist", len(self.camera_stamps), (320, 180)))

    def ask(self, name):
        return call(self.node, Trigger, f"/recorder/{name}")

    def start(self):
        answer = wait_for(lambda: (a := self.ask("start")).success and a, "a take to start")
        return Path(answer.message.split()[1])

    def let_run(self, frames):
        goal = len(self.camera_stamps) + frames
        wait_for(lambda: len(self.camera_stamps) >= goal)


@contextmanager
def running(tmp_path, **more):
    hand = {"wrist": {}, "pose": {"rate_hz": 30}, "gripper": {"rate_hz": 30}, **more}
    recording = {"directory": str(tmp_path / "bags"), "min_free_gb": 0, "extra_topics": ["/note"]}
    recording["needs_references"] = False
    rig = tmp_path / "rig.yaml"
    rig.write_text(yaml.dump({"name": "bench", "hands": {"left": hand}, "recording": recording}))
    with probe() as node, node_process("neo_record.nodes.recorder", {"rig": rig}) as recorder:
        bench = Bench(node, tmp_path)
        bench.recorder, bench.rig = recorder, rig
        yield bench


@contextmanager
def console(*arguments):
    ours, theirs = pty.openpty()
    command = [*NEO, "record", "--json", *arguments]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    options = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.PIPE, "env": environment}

    def press(keys, then_see):
        def shown():
            while select.select([ours], [], [], 0)[0]:
                screen.extend(os.read(ours, 65536))
            return then_see.encode() in screen

        screen = bytearray()
        os.write(ours, keys)
        wait_for(shown, f"'{then_see}' on the screen")
        return screen.decode(errors="replace")

    try:
        with process(*command, **options) as child:
            child.terminal = theirs
            yield child, press
    finally:
        os.close(ours)
        os.close(theirs)
