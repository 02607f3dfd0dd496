"""Each task can be done by its expert, and not by the shortcuts that it is meant to rule out."""

from functools import cache, partial

import mujoco
import numpy as np
import pytest
from scipy.stats import binom

from neo_core.rigs.rig import Rig
from neo_sim.experts import Expert, Style, fitting
from neo_sim.physics.world import World
from neo_sim.tasks.config import Task
from neo_sim.touch import Pad
from support import no_touch

pytestmark = pytest.mark.slow

SINGLE = ["grasp_chip", "plug_usb", "pour_ball", "unplug_and_plug_charger"]
DUAL = [
    *("cup_handover", "insert_screw", "place_gears", "stack_bowls"),
    *("stack_cups", "stack_plates", "unstack_bowl", "unstack_cup"),
]
NUDGED = Style(nudge_m=0.005, offset_m=0.003)


@cache
def world_of(name):
    return World(Task.load(name))


def changed(name, **objects):
    data = Task.load(name).dump()
    for key, values in objects.items():
        data["objects"][key] |= values
    return World(Task.parse(data, name))


def rollout(world, seed=0, script=None, feel=lambda field: field, style=Style()):  # noqa: B008
    """Yields each action, after the world has taken it."""
    world.reset(seed)
    pads = {name: Pad(world.model, name, name) for name in world.arms["left"].gels}

    @cache
    def fields(_step):
        return {name: feel(pad.field(world.data)) for name, pad in pads.items()}

    expert = Expert(world, lambda: fields(world.steps), style, script)
    while not world.status.done:
        action = expert.act()
        world.step(action)
        yield action["action.eef_pose"]


def outcome(world, *args, **kwargs):
    list(rollout(world, *args, **kwargs))
    return "success" if world.status.success else world.status.stop or "timeout"


def test_the_twelve_tasks_are_shipped_under_their_own_names():
    tasks = {name: Task.load(name) for name in Task.shipped()}
    assert {task.name: len(task.hands) for task in tasks.values()} == {
        name: 1 if name in SINGLE else 2 for name in SINGLE + DUAL
    }
    assert all(name == task.name for name, task in tasks.items())


@pytest.mark.parametrize("name", SINGLE + DUAL)
def test_expert_succeeds_by_contact_alone_though_it_is_nudged(name):
    world = world_of(name)
    path = np.array([world.data.xpos.copy() for _ in rollout(world, style=NUDGED)])
    assert world.status.success
    assert all(world.status.milestones.values())
    assert world.model.neq == 0
    assert not world.data.xfrc_applied.any()
    assert not world.model.body_gravcomp[[world.model.body(key).id for key in world.starts]].any()
    # Nothing jumps: a falling ball is the fastest thing there is.
    assert np.linalg.norm(np.diff(path, axis=0), axis=-1).max() < 0.04


@pytest.mark.parametrize("name", ["grasp_chip", "cup_handover"])
def test_an_expert_remembers_nothing(name):
    world = world_of(name)
    pads = {name: Pad(world.model, name, name) for name in world.arms["left"].gels}
    ahead = None
    for action in rollout(world):
        assert ahead is None or (action == ahead).all()
        newcomer = Expert(world, lambda: {n: pad.field(world.data) for n, pad in pads.items()})
        ahead = newcomer.act()["action.eef_pose"]


@pytest.mark.parametrize("name", SINGLE + DUAL)
def test_left_alone_nothing_moves_and_nothing_is_reached(name):
    world = world_of(name)
    world.reset(1)
    for _ in range(45):
        status = world.step(world.command())
    assert not status.done
    assert not any(status.milestones.values())
    for key, start in world.starts.items():
        assert np.linalg.norm(world.pose(key)[:3, 3] - start[:3, 3]) < 0.0005


@pytest.mark.parametrize(("name", "rig"), [("grasp_chip", "piper"), ("plug_usb", "ur5e")])
def test_another_arm_on_a_displaced_base_does_the_same_task(name, rig):
    data = Rig.load(rig).dump()
    data["hands"]["left"]["base_in_world"] = {"xyz_m": [0.04, -0.08, 0.02]}
    assert outcome(World(Task.load(name), Rig.parse(data, rig))) == "success"


def test_an_expert_stacks_where_a_policy_has_set_the_lower_cup_down():
    world = changed("stack_cups", lower={"xyz_m": [0.3, 0.03, 0], "scatter": {}})
    assert outcome(world) == "success"
    assert world.pose("lower")[:2, 3] == pytest.approx([0.3, 0.03], abs=0.003)


def test_an_expert_takes_the_cup_where_a_policy_offers_it():
    """The policy is the expert of a task whose cup starts 3 cm farther out, so it offers there."""
    policy = changed("cup_handover", cup={"xyz_m": [0.35, 0.14, 0]})
    steps = rollout(policy)
    while np.linalg.norm((policy.arms["right"].pose - policy.pose("cup"))[:3, 3]) > 0.1:
        next(steps)
    offered_m, policy.task = policy.pose("cup")[:2, 3], Task.load("cup_handover")
    while not policy.grips.holds("right", "cup"):
        next(steps)
    assert policy.pose("cup")[:2, 3] == pytest.approx(offered_m, abs=0.005)


@pytest.mark.parametrize("mass_kg", [0.05, 0.3])
def test_chip_grip_ends_between_slipping_and_breaking(mass_kg):
    world = changed("grasp_chip", chip={"mass_kg": mass_kg})
    assert outcome(world) == "success"
    slipping_n = mass_kg * 9.81 / (2 * 0.4)
    assert 1.15 < world.grips.press_n("chip") / slipping_n < 1.7


@pytest.mark.parametrize(
    ("felt_kg", "real_kg", "end"), [(0.1, 0.3, "slipped"), (0.3, 0.1, "broken")]
)
def test_one_chips_grip_fails_on_another(felt_kg, real_kg, end):
    actions = list(rollout(changed("grasp_chip", chip={"mass_kg": felt_kg})))
    world = changed("grasp_chip", chip={"mass_kg": real_kg})
    assert [world.step({"action.eef_pose": action}) for action in actions][-1].stop == end


def test_chip_expert_fails_when_it_cannot_feel_shear():
    world = changed("grasp_chip", chip={"mass_kg": 0.2})
    assert outcome(world, feel=lambda field: field * (0, 0, 1)) == "slipped"


@pytest.mark.parametrize(
    ("name", "item", "one", "other"),
    [
        ("grasp_chip", "chip", {"mass_kg": 0.06}, {"mass_kg": 0.25}),
        ("plug_usb", "port", {"xyz_m": [0.003, 0, 0]}, {"xyz_m": [-0.003, 0, 0]}),
    ],
)
def test_hidden_state_reaches_the_expert_only_through_the_fields(name, item, one, other):
    """Given the first world's fields, the expert fails in the second."""
    felt = []
    first, second = (changed(name, **{item: keys | {"scatter": {}}}) for keys in (one, other))
    assert outcome(first, feel=lambda field: felt.append(field) or field) == "success"
    replay = iter(felt)
    assert outcome(second, feel=lambda field: next(replay, 0 * field)) != "success"


def test_port_is_off_centre_by_seed_and_never_drawn():
    world = world_of("plug_usb")
    offsets = []
    for seed in range(8):
        world.reset(seed)
        offsets.append(world.pose("port")[:2, 3] - world.pose("housing")[:2, 3])
    assert np.linalg.norm(offsets, axis=1).min() > 0.002
    assert np.ptp(offsets, axis=0).min() > 0.003
    geoms = world.model.body_rootid[world.model.geom_bodyid] == world.model.body("port").id
    assert not mujoco.MjvOption().geomgroup[world.model.geom_group[geoms]].any()


@pytest.mark.parametrize(("offset_m", "end"), [(0, "success"), (0.004, "jammed")])
def test_a_straight_push_only_enters_a_centred_port(offset_m, end):
    push = partial(no_touch.guess_the_port, aim_m=(0, 0))
    world = changed("plug_usb", port={"xyz_m": [offset_m, 0, 0], "scatter": {}})
    assert no_touch.outcomes(world, push, [0]) == {end: 1}


@pytest.mark.parametrize(
    ("name", "script", "most"),
    [
        ("grasp_chip", no_touch.weigh_by_the_joints, 0.55),
        ("plug_usb", no_touch.find_the_port_by_the_joints, 0.3),
    ],
)
def test_a_bayes_filter_on_the_encoders_does_not_stand_in_for_touch(name, script, most):
    """Twelve seeds show only a clear excess. `bench/simulator/neosim_blind.py` gives the rate."""
    successes = no_touch.outcomes(world_of(name), script, range(12))["success"]
    assert 0 < successes <= binom.ppf(0.95, 12, most)


@pytest.mark.parametrize(
    ("name", "script"),
    [("grasp_chip", no_touch.try_by_the_edge), ("plug_usb", no_touch.let_it_fall_in)],
)
def test_a_grip_cannot_be_given_up_to_get_around_touch(name, script):
    assert no_touch.outcomes(world_of(name), script, range(2)).keys() <= {"slipped", "dropped"}


def test_the_fingers_sink_as_far_into_a_light_chip_as_into_a_heavy_one():
    world, weights_n, gaps_m = world_of("grasp_chip"), [], []

    def squeeze(hand):
        yield from no_touch.reach_chip(hand)
        yield from no_touch.press_chip(hand, 1.1)
        weights_n.append(world.weight_n("chip"))
        gaps_m.append(np.linalg.norm(np.subtract(*world.data.geom_xpos[[*hand.arm.gels.values()]])))

    no_touch.outcomes(world, squeeze, range(8))
    assert max(weights_n) > 3 * min(weights_n)
    assert np.ptp(gaps_m) < 3e-5


def test_charger_resists_by_its_contacts_friction():
    world = world_of("unplug_and_plug_charger")
    pulls_n = np.array([world.contacts.force_n("socket", "charger")[2] for _ in rollout(world)])
    # Seated, the four springs' deflections give their press, and so the friction to expect.
    drag_n = 0.25 * world.model.jnt_stiffness[:4] @ world.data.qpos[:4]
    assert drag_n > 2.5
    # The prongs also rub on the slots' walls.
    for way_n in (pulls_n, -pulls_n):
        assert 0.9 * drag_n < np.median(way_n[way_n > 1]) < 1.5 * drag_n


def test_a_screw_that_is_pushed_without_turning_does_not_seat():
    def push(left, right):
        if world.status.milestones["entered"]:
            right.shift((0, 0, -0.0003))
        else:
            fitting.insert_screw(left, right)

    world = world_of("insert_screw")
    assert outcome(world, script=push) != "success"
    assert world.status.milestones["entered"]


def test_the_lower_cup_comes_up_too_unless_it_is_held():
    def one_handed(left, _):
        if left.take("upper", left.grasp_of("upper", 0.071, 30, 16), 0.066, 6.0):
            left.shift((0, 0, 0.0015))

    assert outcome(world_of("unstack_cup"), script=one_handed) == "both_lifted"


def test_a_full_grip_crushes_a_cup():
    def hard(hand):
        hand.take("cup", hand.grasp_of("cup", 0.048, 45, 12), 0.054)

    assert outcome(world_of("pour_ball"), script=hard) == "crushed"
