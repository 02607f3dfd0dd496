"""A graph's nodes as `ros2 launch` actions."""

from collections.abc import Sequence

from launch.action import Action
from launch.actions import ExecuteProcess, Shutdown
from launch_ros.actions import Node

from neo_bringup.graph import CommandSpec, Spec


def actions(nodes: Sequence[Spec], environment: dict[str, str]) -> list[Action]:
    """As under `neo up`, the end of one node ends the rest, which closes the open take."""
    return [_action(node, environment) for node in nodes]


def _action(node: Spec, environment: dict[str, str]) -> Action:
    options = {
        "additional_env": environment,
        "output": "screen",
        "on_exit": Shutdown(reason=f"node {node.name} ended"),
        # A long take needs more than launch's five seconds to reach a slow disk.
        "sigterm_timeout": "120" if node.name == "recorder" else "10",
    }
    if isinstance(node, CommandSpec):
        return ExecuteProcess(cmd=node.command, name=node.name, **options)
    return Node(
        package=node.package,
        executable=node.executable,
        exec_name=node.name,
        ros_arguments=node.ros_arguments,
        **options,
    )
