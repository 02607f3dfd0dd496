"""A pytest plugin for `colcon test`: import all of a package's tests, and run one."""

from importlib import import_module
from pathlib import Path


def pytest_collection_modifyitems(items):
    workspace, package = Path.cwd().parents[1], Path.cwd().name
    assert {item.path.relative_to(workspace).parts[:2] for item in items} == {("test", package)}
    # Not the checkout that pip may have installed as well.
    assert Path(import_module("neo_bringup").__file__).is_relative_to(workspace)
    items[:] = [next(item for item in items if not item.get_closest_marker("realtime"))]
