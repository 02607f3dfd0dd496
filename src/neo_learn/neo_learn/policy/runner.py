"""A trained policy at work: one request to one chunk of absolute actions."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from neo_data.reading.actions import POSE_SIZE
from neo_learn.policy import motion
from neo_learn.policy.config import KIND, Config
from neo_learn.policy.network import HANDS, WORDS, Network, words
from neo_learn.training import checkpoint
from neo_policy.layout import ACTIONS, EEF_POSE, PROMPT, Request

_FLOW_STEPS = 4
# Of the noise that the flow starts from. Less than in training keeps to the likelier actions.
_TEMPERATURE = 0.5


class Runner:
    def __init__(self, network: Network, device: str = "cpu") -> None:
        self._network, self._device = network.to(device).eval(), device
        self.layout = network.config.layout
        self._hands = len(self.layout.hands)
        used = torch.zeros(self.layout.action.chunk, HANDS, motion.MOTION_SIZE, device=device)
        used[:, : self._hands] = 1
        self._used = used

    @torch.inference_mode()
    def infer(self, observation: Request) -> dict[str, Any]:
        network, present = self._network, np.asarray(observation[EEF_POSE], float)
        noise = _TEMPERATURE * torch.randn(1, self._used.numel()).to(self._device)
        condition = network(self._batch(observation))
        code = network.expert.sample(condition, noise, self._used.flatten(), _FLOW_STEPS)
        moves = network.code.decode(code.reshape(self._used.shape))[:, : self._hands]
        return {ACTIONS: motion.absolute(moves.cpu().numpy().astype(float), present)}

    def _batch(self, observation: Request) -> dict[str, torch.Tensor]:
        arrays = {key: observation[key] for key in self.layout.inputs}
        arrays |= {f"{key}_mask": np.array(True) for key in self.layout.inputs}
        arrays[EEF_POSE] = np.pad(arrays[EEF_POSE], (0, (HANDS - self._hands) * POSE_SIZE))
        arrays[f"{EEF_POSE}_mask"] = np.arange(HANDS * POSE_SIZE) < self._hands * POSE_SIZE
        batch = {key: torch.from_numpy(np.array(value)) for key, value in arrays.items()}
        batch[WORDS] = words(observation.get(PROMPT) or self.layout.prompt)
        return {key: value[None].to(self._device) for key, value in batch.items()}


def load_network(folder: Path) -> Network:
    description = checkpoint.describe(folder, KIND)
    network = Network(Config.parse(description["config"]["network"], str(folder)))
    checkpoint.load_weights(folder, network)
    return network


def load(folder: Path, device: str = "cpu") -> Runner:
    return Runner(load_network(folder), device)
