"""A LeRobot checkpoint, with its own processors, as a policy."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.utils.constants import HF_LEROBOT_HOME

from neo_learn.serving.lerobot_data import TrainingSet
from neo_policy.layout import ACTIONS, PROMPT, Request, example_request


class LeRobotPolicy:
    """It keeps nothing between requests: the rows that a model looks back on come in each one."""

    def __init__(self, folder: Path, device: str) -> None:
        self._data = TrainingSet.of(folder, HF_LEROBOT_HOME)
        config = PreTrainedConfig.from_pretrained(folder)
        horizon = getattr(config, "n_action_steps", None)
        _adapt(config, device)
        # Without `strict`, LeRobot leaves the weights that a file lacks at their random start.
        kind = get_policy_class(config.type)
        self._model = kind.from_pretrained(folder, config=config, strict=True)
        self._before, self._after = make_pre_post_processors(
            config, folder, preprocessor_overrides={"device_processor": {"device": device}}
        )
        offsets = list(config.observation_delta_indices or [0])
        if offsets == [0]:
            self._model.chunk_inference_spec()  # Refuses models that remember in other ways.
        inputs = self._data.inputs(config.input_features, self._renames(), offsets)
        # Models differ in what they call a chunk's length, so one is asked for a chunk.
        self.layout = self._data.layout(inputs, 1, 1)
        chunk = len(self.infer(example_request(self.layout))[ACTIONS])
        self.layout = self._data.layout(inputs, chunk, min(horizon or chunk, chunk))

    @torch.inference_mode()
    def infer(self, observation: Request) -> dict[str, Any]:
        batch: dict[str, Any] = {key: _tensor(observation[key]) for key in self.layout.inputs}
        batch |= {"task": observation[PROMPT], "robot_type": self.layout.embodiment}
        for part in (self._model, self._before, self._after):
            part.reset()
        actions = self._after(self._model.predict_action_chunk(self._before(batch)))
        return {ACTIONS: actions[0].float().cpu().numpy()}

    def _renames(self) -> dict[str, str]:
        maps = (getattr(step, "rename_map", None) or {} for step in self._before.steps)
        return {ours: theirs for it in maps for ours, theirs in it.items()}


def _adapt(config: Any, device: str) -> None:
    config.device = device
    if config.type in ("act", "diffusion"):
        # The checkpoint has these weights, and a robot's computer may have no network.
        config.pretrained_backbone_weights = None
    if config.type == "act":
        # It asks on every step to average the chunks. Here the node blends them.
        config.temporal_ensemble_coeff = None
    if config.type == "diffusion":
        # All that it predicts, so that the arm has steps to take while the next reply is made.
        config.n_action_steps = config.horizon - config.n_obs_steps + 1


def _tensor(value: Any) -> torch.Tensor:
    """As in a training batch of one."""
    tensor = torch.from_numpy(np.array(value))[None]
    return tensor.movedim(-1, -3).contiguous() / 255 if tensor.dtype == torch.uint8 else tensor
