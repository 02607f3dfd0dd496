"""`neo train policy`: train on a task's demonstrations, or pre-train on many datasets."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path
from typing import get_args

import torch

from neo_core.console.command import Outcome, stderr
from neo_core.errors import NeoError
from neo_core.images.decoding import checked_size
from neo_data import Dataset
from neo_learn import pretrained, training
from neo_learn.neoforce.clips import check_shear
from neo_learn.neoforce.config import PRESETS
from neo_learn.neoforce.encoder import Encoder
from neo_learn.neoforce.training import train_neoforce
from neo_learn.policy import inputs
from neo_learn.policy.config import KIND, PolicyConfig, TouchInput
from neo_learn.policy.learner import PolicyLearner
from neo_learn.policy.network import PolicyNetwork
from neo_learn.policy.runner import load_network
from neo_learn.training import Data, TrainingSettings, checkpoint
from neo_learn.training.reading import demonstrated
from neo_policy.layout import FORCE, MAX_ROWS

_DEFAULTS = {"batch_size": 64, "lr": 2e-3, "weight_decay": 0.1, "held_out": 0.05}
# By default, a run draws about 13 times as many rows as there are.
_FRAMES_PER_STEP, _LEAST_STEPS, _MOST_STEPS = 5, 4000, 100_000
_LEAST_SIDE_PX = 16
# A NeoForce that is trained on the way sees so few clips that this many episodes are enough.
_NEOFORCE_EPISODES = 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("datasets", nargs="+", type=Path, metavar="DATASET", help="from any mix of embodiments")
    add(
        "--touch",
        choices=get_args(TouchInput),
        help="how the policy reads the gels (default: neoforce, or as --init does)",
    )
    add(
        "--neoforce",
        metavar="CHECKPOINT",
        help="from `neo train neoforce`, or `pretrained` (default: train a tiny one first)",
    )
    add("--init", metavar="CHECKPOINT", help="a policy to start from, or `pretrained`")
    add(
        "--cameras",
        nargs="+",
        metavar="NAME",
        help="names or patterns, such as '*' (default: the wrist cameras, or else all)",
    )
    add(
        "--image-size",
        default="128x72",
        metavar="WxH",
        help="in pixels, for every view (default: 128x72)",
    )
    add("--shift-px", type=int, default=0, help="shift images by up to this (default: 0)")
    add("--chunk", type=int, default=24, help="steps that each reply holds (default: 24)")
    add("--horizon", type=int, default=4, help="steps between requests (default: 4)")
    add(
        "--anchor",
        choices=("measured", "command"),
        default="measured",
        help="the pose that a handheld policy's actions count from on an arm (default: measured)",
    )
    add(
        "--policy-weight",
        type=float,
        default=0.0,
        metavar="W",
        help="from 0 to 1, for frames that no person or expert drove (default: 0, left out)",
    )
    training.add_arguments(parser)


def run(args: argparse.Namespace) -> Outcome:
    start = load_network(pretrained.locate(args.init, "plug_usb")) if args.init else None
    encoder = _given_encoder(args, start)
    choices = _choices(args, _touch(args, start))
    datasets = [Dataset(root) for root in args.datasets]
    inputs.check_anchor(datasets, args.anchor)
    frames = sum(map(len, datasets))
    steps = min(max(round(frames // _FRAMES_PER_STEP, -3), _LEAST_STEPS), _MOST_STEPS)
    with training.session(args, steps=steps, **_DEFAULTS) as settings:
        wanted = inputs.wanted(datasets, choices)
        data = training.load(datasets, wanted, settings, inputs.replaced(wanted, choices.touch))
        if encoder:
            _check_fields(encoder, data)
        elif choices.touch == "neoforce":
            encoder = _trained_encoder(datasets, settings)
        layout = inputs.layout_of(datasets, data, choices)
        neoforce = encoder.config if encoder else None
        sizes = start.config.model_dump(include={"width", "layers"}) if start else {}
        config = PolicyConfig(
            architecture=2, touch=choices.touch, layout=layout, neoforce=neoforce, **sizes
        )
        torch.manual_seed(settings.seed)
        network = _network(config, start, encoder)
        learner = PolicyLearner(network, data.tasks, args.shift_px, args.policy_weight)
        learner.to(settings.device).fit_normalisation(data.train)
        options = {"--shift-px": args.shift_px, "--policy-weight": args.policy_weight}
        digest = {"NeoForce's digest": checkpoint.digest(encoder) if encoder else None}
        job = training.TrainingJob(
            KIND,
            learner,
            digest | {"network": config.dump()} | options,
            export=network,
            notes={"init": args.init, "tasks": data.tasks},
            prepare=lambda: data.precompute(learner.precomputed),
            validate=lambda: learner.validate(data.held_out),
        )
        result = training.train(job, data, settings)
    others = frames - sum(int(demonstrated(one).sum()) for one in data.corpus.episodes)
    text = f"{args.out}: a policy with touch '{choices.touch}', at step {settings.steps}"
    if layout.without_shear:
        text += f"; it reads no shear on {', '.join(layout.without_shear)}"
    if "loss" in result.validation:
        text += f"; loss {result.losses['loss']:.3f}, held out {result.validation['loss']:.3f}"
    if others:
        fate = f"count {args.policy_weight:g} as much" if args.policy_weight else "were left out"
        text += f"\nNo person or expert drove {others} of the {frames} frames, so those {fate}."
    summary = {"out": args.out, "touch": choices.touch, "step": settings.steps}
    summary |= {"frames": frames, "frames_not_demonstrated": others}
    return Outcome("" if settings.rank else text, summary | asdict(result))


def _given_encoder(args: argparse.Namespace, start: PolicyNetwork | None) -> Encoder | None:
    if args.neoforce and start:
        raise NeoError(f"{args.init}: goes on with the NeoForce that it has; leave out --neoforce")
    if args.neoforce:
        return Encoder.load(args.neoforce)
    return start.forces.neoforce if start and start.forces else None


def _check_fields(encoder: Encoder, data: Data) -> None:
    if encoder.config.unit != data.force_unit:
        raise NeoError(
            f"this NeoForce reads fields in {encoder.config.unit}, and the data has them in "
            f"{data.force_unit}; train one on fields of the same kind"
        )
    check_shear(encoder.config, data)


def _trained_encoder(datasets: Sequence[Dataset], settings: TrainingSettings) -> Encoder:
    """Train the `tiny` NeoForce on a sample of the episodes, into a folder of the checkpoint."""
    felt = [one for one in datasets if any(key.startswith(FORCE) for key in one.keys)]
    every = ceil(sum(len(one.episodes) for one in felt) / _NEOFORCE_EPISODES)
    sample = [
        Dataset(one.catalog.root, episodes=[episode.index for episode in one.episodes[::every]])
        for one in felt
    ]
    own = PRESETS["tiny"].settings
    sizes = {name: min(own[name], getattr(settings, name)) for name in ("steps", "batch_size")}
    settings = replace(settings, **own | sizes, out=settings.out / "neoforce", held_out=0)
    if not settings.rank:
        stderr.print(f"Training NeoForce first, into {settings.out}")
    return train_neoforce(sample, settings, "tiny").model.encoder


def _touch(args: argparse.Namespace, start: PolicyNetwork | None) -> TouchInput:
    implied = start.config.touch if start else "neoforce" if args.neoforce else None
    if implied and args.touch not in (None, implied):
        raise NeoError(f"{args.init or args.neoforce}: is for --touch {implied}, not {args.touch}")
    return implied or args.touch or "neoforce"


def _choices(args: argparse.Namespace, touch: TouchInput) -> inputs.InputChoices:
    sides = re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", args.image_size, re.IGNORECASE)
    size = checked_size((int(sides[1]), int(sides[2])), "--image-size") if sides else None
    if not size or min(size) < _LEAST_SIDE_PX:
        raise NeoError(f"--image-size is '{args.image_size}'; give 16x16 or more, such as 128x72")
    if not 1 <= args.horizon <= args.chunk <= MAX_ROWS:
        raise NeoError(f"give a --chunk of 1 to {MAX_ROWS} steps, and a --horizon within it")
    if not 0 <= args.shift_px < min(size):
        raise NeoError(f"--shift-px is {args.shift_px}; give 0 to {min(size) - 1}")
    if not 0 <= args.policy_weight <= 1:
        raise NeoError(f"--policy-weight is {args.policy_weight}; give 0 to 1")
    return inputs.InputChoices(touch, args.cameras, size, args.chunk, args.horizon, args.anchor)


def _network(
    config: PolicyConfig, start: PolicyNetwork | None, encoder: Encoder | None
) -> PolicyNetwork:
    """A part that the starting policy lacks, or has in another shape, gets new weights."""
    network = PolicyNetwork(config)
    if start:
        shapes = {name: value.shape for name, value in network.state_dict().items()}
        weights = start.state_dict().items()
        fitting = {name: value for name, value in weights if shapes.get(name) == value.shape}
        network.load_state_dict(fitting, strict=False)
    if network.forces and network.forces.neoforce and encoder:
        network.forces.neoforce.load_state_dict(encoder.state_dict())
    return network
