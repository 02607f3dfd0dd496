"""Real node processes, and a node of the test's own to talk to them."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from neo_core.errors import NeoError

NEO = [sys.executable, "-m", "neo_bringup.cli"]


def wait_for(condition, what="the condition", timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


@contextmanager
def process(*command, **options):
    child = subprocess.Popen([str(part) for part in command], **options)
    try:
        yield child
    finally:
        child.send_signal(signal.SIGINT)
        try:
            child.wait(60)
        finally:
            child.kill()


def node_process(module, parameters, **options):
    arguments = [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
    return process(sys.executable, "-m", module, "--ros-args", *arguments, **options)


@contextmanager
def probe():
    """A node that spins in the background."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("probe", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    done = threading.Event()

    def spin():
        while not done.is_set():
            executor.spin_once(0.05)

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        node.destroy_node()
        context.shutdown()


def collect(node, kind, topic, qos=200):
    """A list that fills with the topic's messages."""
    messages = []
    node.create_subscription(kind, topic, messages.append, qos)
    return messages


def call(node, kind, name, **fields):
    client = node.create_client(kind, name)
    assert client.wait_for_service(60), f"no service {name}"
    future = client.call_async(kind.Request(**fields))
    wait_for(future.done, f"an answer from {name}")
    return future.result()


def start_take(recorder):
    """On a busy computer a stream is silent for a moment now and then, and the recorder refuses."""
    for _ in range(40):
        with suppress(NeoError):
            return recorder.command("start")
        recorder.spin(0.5)
    return recorder.command("start")


def record_take(client, seconds):
    """One take through the recorder's services, as soon as the rig is ready."""
    assert client.spin(90, lambda: client.status and not client.status.obstacles), client.status
    client.connect(30)
    start_take(client)
    client.spin(seconds)
    client.command("stop")
    return client.status.last
