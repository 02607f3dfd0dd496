"""A live world's pictures, against those that a policy is trained on."""

import cv2
import numpy as np
import pytest

from neo_sim.env import TaskEnv
from neo_sim.live.shots import ViewShots
from neo_sim.running import expert_of
from neo_sim.sensing.sensors import Sensors


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


@pytest.fixture
def env():
    env = TaskEnv("grasp_chip", keys=())
    env.begin(0)
    return env


@pytest.mark.parametrize("name", ["third_view", "left/wrist"])
def test_a_view_at_rest_is_drawn_once_and_never_repeats(env, name, monkeypatch):
    world, sensors, drawn = env.world, Sensors(env.world), []
    view = sensors.view
    monkeypatch.setattr(sensors, "view", lambda *what: drawn.append(1) or view(*what))
    shoot, pictures = ViewShots(sensors, world.rig.stream(name)), set()
    for _ in range(20):
        env.act(world.command())
        pictures.add(decoded(shoot(world.data, 0)).tobytes())
    assert (len(drawn), len(pictures)) == (1, 20)


def test_live_views_follow_the_world_as_a_policy_sees_it(env):
    world, sensors, act = env.world, Sensors(env.world), expert_of(env)
    stream = world.rig.stream("left/wrist")
    shoot = ViewShots(sensors, stream)

    def check():
        images = decoded(shoot(world.data, 0)), sensors.view(world.data, stream)
        live, direct = (cv2.resize(it, (224, 126), interpolation=cv2.INTER_AREA) for it in images)
        errors = cv2.absdiff(live, direct)
        assert errors.mean() < 1
        # JPEG smears colour at edges, but no edge has moved.
        assert (
            cv2.absdiff(*(cv2.cvtColor(it, cv2.COLOR_RGB2GRAY) for it in (live, direct))).max() < 30
        )

    for _ in range(40):
        env.act(act())
        check()
    env.begin(1)
    check()
