"""What `colcon build` and `ros2 run` need of each package. This runs without a full ROS 2."""

import ast
import json
import re
import tomllib
from configparser import ConfigParser
from importlib.util import find_spec
from xml.etree import ElementTree

import pytest

from support.workspace import ROOT

ROS_PACKAGE = re.compile(r"neo_\w+|\w+_(msgs|srvs|interfaces)|rclpy|launch(_ros)?|rosbag2_py")
each_package = pytest.mark.parametrize(
    "package", sorted(ROOT.glob("src/neo_*")), ids=lambda path: path.name
)


@each_package
def test_its_index_entry_manifest_and_nodes_are_installed(package):
    config, name = ConfigParser(), package.name
    config.read(package / "setup.cfg")
    files = config["options.data_files"]
    assert files[f"share/{name}"] == "package.xml"
    assert files["share/ament_index/resource_index/packages"] == f"resource/{name}"
    assert (package / "resource" / name).is_file()
    scripts = config.get("options.entry_points", "console_scripts", fallback="")
    modules = set(re.findall(r"= *([\w.]+):main", scripts))
    assert all(map(find_spec, modules))
    nodes = [path for path in package.glob("*/nodes/*.py") if "\n    run(" in path.read_text()]
    assert {f"{name}.nodes.{path.stem}" for path in nodes} <= modules
    assert not nodes or config["install"]["install_scripts"] == f"$base/lib/{name}"


@each_package
def test_it_depends_on_each_ros_package_that_it_imports(package):
    imported = {
        name.partition(".")[0]
        for path in package.glob(f"{package.name}/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        for name in imports(node)
    }
    needed = {name for name in imported if ROS_PACKAGE.fullmatch(name)}
    declared = {
        entry.text for entry in ElementTree.parse(package / "package.xml").iter("exec_depend")
    }
    assert needed - {package.name} <= declared


@each_package
def test_colcon_finds_its_tests_and_registers_its_plugins_as_pip_does(package):
    (tests,) = json.loads((ROOT / "colcon.meta").read_text())["names"][package.name]["pytest-args"]
    assert (package / tests).resolve() == (ROOT / "test" / package.name).resolve()
    assert list((package / tests).glob("test_*.py"))
    config = ConfigParser()
    config.read(package / "setup.cfg")
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    for group, plugins in groups.items():
        ours = {f"{name} = {at}" for name, at in plugins.items() if at.startswith(package.name)}
        theirs = config.get("options.entry_points", group, fallback="")
        assert set(theirs.strip().splitlines()) == ours


def imports(node):
    if isinstance(node, ast.ImportFrom):
        return [node.module]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
