"""`colcon build` and `colcon test` of both kinds, on a copy, as a symlink build writes to src/."""

import shutil
import subprocess
import sys

import pytest

from support.workspace import ROOT

pytest.importorskip("ros2run", reason="needs ros2run, which the ROS 2 wheels lack")


@pytest.mark.parametrize("options", [[], ["--symlink-install"]], ids=["copied", "symlinked"])
def test_the_workspace_builds_runs_and_is_tested(options, ros_domain, tmp_path):
    for name in ("src", "launch", "config", "test"):
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True)
    for name in ("colcon.meta", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)

    def run(line):
        return subprocess.check_output(["bash", "-c", line], cwd=tmp_path, text=True)

    colcon, source = f"{sys.executable} -m colcon", "source install/setup.bash &&"
    run(f"{colcon} build {' '.join(options)}")
    assert "name: tacumi" in run(f"{source} neo rig tacumi")
    assert "neo_policy policy" in run(f"{source} ros2 pkg executables neo_policy")
    assert "'sim'" in run(f"{source} ros2 launch neo_bringup tacumi.launch.py --show-args")
    run(f"{colcon} test --packages-select neo_core --return-code-on-test-failure")
    assert 'name="test_' in (tmp_path / "build/neo_core/pytest.xml").read_text()
