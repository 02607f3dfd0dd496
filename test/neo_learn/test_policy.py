"""Neo's own policy: its actions' geometry, its flow, and `neo train policy`."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.spatial.transform import Rotation

from neo_core import poses
from neo_core.rigs.rig import Rig
from neo_data import Dataset
from neo_learn import policy, training
from neo_learn.neoforce.config import Config, EncoderConfig, Stack
from neo_learn.neoforce.encoder import Encoder
from neo_learn.neoforce.model import NeoForce
from neo_learn.policy import inputs
from neo_learn.policy.config import PolicyConfig
from neo_learn.policy.expert import ActionExpert
from neo_learn.policy.learner import PolicyLearner
from neo_learn.policy.motion import MotionCode, absolute, between
from neo_learn.policy.network import TOUCH, WORDS, PolicyNetwork, words
from neo_learn.policy.runner import load_network
from neo_learn.training import checkpoint
from neo_policy import request_at
from neo_policy.layout import COMMAND, Layout, checked_actions, checked_request, example_request
from support.bags import Recording, make_rig, numbered_image
from support.converted import neo
from support.gel_takes import gel_jpeg
from support.graphs import Recordable

pytestmark = pytest.mark.slow

POSE = "observation.eef_pose"
QUICK = ["--batch-size", 4, "--image-size", "32x18", "--workers", 0, "--steps", 2]


def pose_vectors(seed, *shape):
    rng, count = np.random.default_rng(seed), int(np.prod(shape))
    matrices = poses.from_quat(rng.normal(size=(count, 3)), rng.normal(size=(count, 4)))
    widths = rng.uniform(0, 0.08, (count, 1))
    return np.hstack([poses.to_vector(matrices), widths]).reshape(*shape, 10)


def test_motions_are_rotation_vectors_in_the_tool_frame_and_lead_back_to_the_targets():
    present, targets = pose_vectors(0, 2), pose_vectors(1, 16, 2)
    found = between(torch.tensor(present), torch.tensor(targets)).numpy()
    start, end = (
        Rotation.from_matrix(poses.from_vector(v)[:3, :3]) for v in (present[1], targets[5, 1])
    )
    assert found[5, 1, 3:6] == pytest.approx((start.inv() * end).as_rotvec(), abs=1e-4)
    shift = start.inv().apply(targets[5, 1, :3] - present[1, :3])
    assert found[5, 1, :3] == pytest.approx(shift, abs=1e-5)
    assert absolute(found, present) == pytest.approx(targets.reshape(16, 20), abs=1e-3)


def test_no_output_of_the_network_decodes_to_more_than_was_demonstrated():
    code, examples = MotionCode(), 0.01 * torch.randn(500, 7, generator=torch.Generator())
    code.fit(examples)
    assert code.decode(code(examples)) == pytest.approx(examples, abs=1e-6)
    wildest = code.decode(torch.tensor([[-1e9], [1e9]]).expand(2, 7))
    assert wildest == pytest.approx(torch.stack(examples.aminmax(dim=0)), abs=1e-6)


def test_the_flow_goes_round_an_obstacle_either_way_and_not_through_their_mean():
    torch.manual_seed(0)
    expert = ActionExpert(2, 32, 2)
    optimiser = torch.optim.Adam(expert.parameters(), 5e-3)
    for _ in range(250):
        # The first value is -1 or 1 at random, and the condition tells the second.
        chunk = torch.randint(2, (32, 2)) * 2.0 - 1
        optimiser.zero_grad()
        expert.loss(chunk[:, 1:].expand(-1, 32), chunk, torch.ones(32, 2)).backward()
        optimiser.step()
    with torch.no_grad():
        free, told = expert.sample(torch.ones(400, 32), torch.randn(400, 2), torch.ones(2), 4).T
    assert 0.3 < (free > 0).float().mean() < 0.7
    assert (free.abs() > 0.5).float().mean() > 0.9
    assert (told - 1).abs().mean() < 0.15


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`hand`: a TacUMI that presses harder and harder. `arms`: two arms with no force fields."""
    folder = tmp_path_factory.mktemp("policies")

    def image(name, number, _):
        return gel_jpeg(number // 2 / 5) if "tactile" in name else numbered_image(name, number)

    fingers = {name: {"sensor": "nominal"} for name in ("tactile_left", "tactile_right")}
    for name, take, options in (
        ("hand", Recording(make_rig(fingers), 0.4, image=image), []),
        ("arms", Recording(Rig.load("piper_dual"), 0.4, task="fold it"), ["--no-force"]),
    ):
        bag = take.write(folder / f"{name}_bag")
        assert neo("convert", bag, "--out", folder / name, "--jobs", 1, *options)[0] == 0
    encoder = EncoderConfig(width=64, layers=1, temporal_layers=1, grid=(8, 5))
    config = Config(
        encoder=encoder, decoder=Stack(width=64, layers=1), refiner_width=8, prototypes=2
    )
    about = {"kind": "neoforce", "config": {"model": config.dump()}, "step": 0}
    (folder / "encoder").mkdir()
    checkpoint.write(
        folder / "encoder", about | {"notes": {}, "settings": {}}, NeoForce(config).state_dict(), {}
    )
    return folder


@pytest.fixture(scope="module", params=["none", "concatenated", "images", "moments", "neoforce"])
def trained(request, folder):
    """Pre-trained on both embodiments, and post-trained on one."""
    touch, (first, second) = request.param, (folder / f"{request.param}{n}" for n in (1, 2))
    how = ["--neoforce", folder / "encoder"] if touch == "neoforce" else ["--touch", touch]
    status, result = neo(
        "train", "policy", folder / "hand", folder / "arms", *how, "--out", first, *QUICK
    )
    assert status == 0, result
    options = ["--init", first, "--out", second, "--lr", 1e-6, *QUICK]
    status, result = neo("train", "policy", folder / "hand", *options)
    assert (status, result["touch"]) == (0, touch)
    return touch, first, second


def request_for(row, folder, layout):
    dataset = Dataset(folder / "hand", image_size=(32, 18))
    return checked_request(layout, request_at(layout, dataset, row))


def inferred(runner, request):
    torch.manual_seed(0)
    return checked_actions(runner.layout, runner.infer(request))


def test_post_training_starts_from_the_pre_trained_weights_and_takes_the_tasks_layout(trained):
    first, second = map(load_network, trained[1:])
    assert (first.config.layout.hands, second.config.layout.hands) == (("left", "right"), ("left",))
    assert second.config.layout.prompt == "test"
    before = dict(first.named_parameters())
    assert all(torch.allclose(before[n], it, atol=1e-4) for n, it in second.named_parameters())


@pytest.mark.parametrize(
    ("which", "frame"),
    [
        pytest.param(1, poses.from_quat((0.3, -2, 0), (0, 0, 0.6, 0.8)), id="arms on their table"),
        pytest.param(2, poses.from_vector(pose_vectors(2, 1)[0]), id="a handheld anywhere"),
    ],
)
def test_actions_follow_the_tools_into_another_frame(trained, which, frame):
    runner = policy.load(trained[which])

    def moved(vectors):
        hands = vectors.reshape(-1, 10).copy()
        hands[:, :9] = poses.to_vector(frame @ poses.from_vector(hands))
        return hands.reshape(vectors.shape)

    tools = pose_vectors(3, len(runner.layout.hands)).ravel()
    here, there = (
        inferred(runner, example_request(runner.layout) | {POSE: at, COMMAND: at})
        for at in (tools, moved(tools))
    )
    assert moved(here) == pytest.approx(there, abs=1e-5)


def test_a_request_is_read_as_its_row_was_in_training(trained, folder, tmp_path):
    touch, runner, network = trained[0], policy.load(trained[2]), load_network(trained[2]).eval()
    datasets = [Dataset(folder / "hand"), Dataset(folder / "arms")]
    wanted = inputs.wanted(datasets, inputs.InputChoices(touch, None, (32, 18), 24, 4, "measured"))
    settings = training.TrainingSettings(tmp_path, held_out=0, precision="fp32")
    data = training.load(datasets, wanted, settings, inputs.replaced(wanted, touch))
    batch, request = next(data.train.scan()), request_for(8, folder, runner.layout)
    batch[WORDS] = words("test").expand(len(batch[POSE]), -1)
    with torch.no_grad():
        batch |= network.features(batch | {COMMAND: batch[COMMAND][:, 0]})
        served = network(runner._batch(request))[0]
        assert served == pytest.approx(network(batch)[8], abs=2e-3)
        # The pre-trained network has more inputs, which this row lacks.
        wider = load_network(trained[1]).eval()
        batch = wider.features(batch | {COMMAND: batch[COMMAND][:, 0]}) | batch
        others = {key: it + 9 for key, it in batch.items() if key.endswith(("_view", "_tactile"))}
        masks = {key: batch[f"{key.removeprefix(TOUCH)}_mask"] for key in others}
        others = {key: it for key, it in others.items() if not masks[key][8]}
        assert torch.equal(wider(batch)[8], wider(batch | others)[8])
        assert not torch.equal(wider(batch)[-1], wider(batch | others)[-1])
        unloaded = request_for(0, folder, runner.layout)
        felt = {key: it for key, it in unloaded.items() if "wrist_view" not in key and key != POSE}
        change = (served - network(runner._batch(request | felt))[0]).abs().max()
    assert (change > 1e-3) == (touch != "none")
    learner = PolicyLearner(load_network(trained[1]), data.tasks, 2)

    def loss(batch):
        torch.manual_seed(0)
        return learner(batch)["loss"].item()

    afresh = loss(next(data.train.scan()))
    data.precompute(learner.precomputed)
    kept = next(data.train.scan())
    assert "observation.force.left_wrist_left" not in kept
    assert loss(kept) == pytest.approx(afresh, rel=1e-4)
    batch = {key: value for key, value in batch.items() if key != "state"}
    with Recordable():
        learner(batch)["loss"].backward()


def test_with_no_options_it_trains_its_own_neoforce_and_resumes(folder, tmp_path):
    command = "train", "policy", folder / "hand", "--out", tmp_path, *QUICK
    assert [neo(*command)[1]["resumed_at"] for _ in range(2)] == [0, 2]
    ours, its_own = load_network(tmp_path).forces.neoforce, Encoder.load(tmp_path / "neoforce")
    assert checkpoint.digest(ours) == checkpoint.digest(its_own)


@pytest.mark.parametrize(
    ("drivers", "pushed_at", "policy_weight", "weights"),
    [
        ([1, 1, 1, 1], None, 0, [1, 1, 1, 1]),
        ([1, 1, 0, 1], None, 0, [1, 1, 0, 0]),
        ([0, 1, 1, 1], None, 0, [0, 0, 0, 0]),
        ([1, 0, 1, 1], None, 0.5, [1, 0.5, 0.5, 0.5]),
        ([1, 1, 1, 1], 3, 0, [1, 1, 1, 0]),
    ],
)
def test_a_chunk_is_learned_until_another_driver_or_a_push(
    drivers, pushed_at, policy_weight, weights
):
    pose = {"shape": [10]}
    layout = Layout(inputs={POSE: pose, COMMAND: pose}, action={"size": 10, "chunk": 4}, horizon=1)
    network = PolicyNetwork(PolicyConfig(architecture=2, touch="none", layout=layout))
    # The tool goes 1 mm along its own x in each row. The present row's command is at 1 mm.
    path = torch.zeros(1, 6, 20)
    path[..., 0], path[..., 3], path[..., 7] = torch.arange(6) / 1000, 1, 1
    commands = path[:, 1:5].clone()
    if pushed_at:
        commands[0, pushed_at, 1] += 1e-4
    batch = {POSE: path[:, 0], f"{POSE}_mask": torch.arange(20)[None] < 10, COMMAND: commands}
    batch |= {"action.eef_pose": path[:, 2:], "action.eef_pose_is_pad": torch.zeros(1, 4) > 0}
    batch[f"{COMMAND}_mask"] = torch.tensor([True])
    batch |= {"demonstrated": torch.tensor([drivers]) > 0, "task_index": torch.zeros(1)}
    learner = PolicyLearner(network, ["task"], policy_weight=policy_weight)
    found = learner.precomputed(batch)
    assert found["chunk_weight"][0, :, 0] / learner.step_weights == pytest.approx(weights)
    network.code.bounds.copy_(torch.tensor([[-9], [9]]))
    steps_m = network.motions(found["chunk"])[0, :, 0, 0]
    assert steps_m == pytest.approx([0.001, 0.002, 0.003, 0.004], rel=1e-4)


def test_a_run_does_not_resume_with_another_neoforce(folder, tmp_path):
    encoder = shutil.copytree(folder / "encoder", tmp_path / "encoder")
    command = ["train", "policy", folder / "hand", "--neoforce", encoder, "--out", tmp_path / "out"]
    assert [neo(*command, *QUICK)[0] for _ in range(2)] == [0, 0]
    weights = load_file(encoder / checkpoint.WEIGHTS)
    save_file({name: it + 1 for name, it in weights.items()}, encoder / checkpoint.WEIGHTS)
    assert "its run has NeoForce's digest" in neo(*command, *QUICK)[1]["error"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("arms", "has no force fields of two fingers"),
        ("hand --touch none --policy-weight 2", "give 0 to 1"),
        ("hand --init pretrained/other", "Neo has no such weights"),
        ("arms --neoforce encoder", "has no force fields of two fingers"),
        ("hand --neoforce encoder --touch images", "is for --touch neoforce, not images"),
        ("hand --init encoder", "is a neoforce checkpoint, not a policy one"),
        ("hand --touch none --cameras third_view", "the data has no 'third_view'"),
        ("hand --touch none --image-size 224", "give 16x16 or more"),
        ("hand --touch none --horizon 25", "--horizon within it"),
        ("arms --touch none --anchor command", "is for handheld data alone"),
    ],
)
def test_bad_options_are_named(folder, monkeypatch, options, words):
    monkeypatch.chdir(folder)
    status, result = neo("train", "policy", *options.split(), "--out", "refused")
    assert status == 1
    assert words in result["error"]
    assert not (folder / "refused").exists()
