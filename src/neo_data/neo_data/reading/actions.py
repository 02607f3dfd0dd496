"""The paper's relative actions, from stored absolute ones."""

import numpy as np
from numpy.typing import NDArray

from neo_core import poses
from neo_observe import keys

STATE, ACTION = keys.STATE, keys.ACTION
EEF_POSE, EEF_ACTION = keys.EEF_POSE, keys.EEF_ACTION
# Of one hand's pose vector: xyz, two columns of the rotation, gripper width.
POSE_SIZE = 10

Vectors = NDArray[np.float32]


def relative_to(present: Vectors, targets: Vectors) -> Vectors:
    """(P⁻¹·T, T's width) for each hand of pose vectors. Leading axes broadcast."""
    origin = poses.from_vector(_by_hand(present))
    hands = _by_hand(targets)
    motion = poses.to_vector(poses.inverse(origin) @ poses.from_vector(hands))
    width = np.broadcast_to(hands[..., 9:], (*motion.shape[:-1], 1))
    joined = np.concatenate([motion, width], axis=-1, dtype=np.float32)
    return joined.reshape(*joined.shape[:-2], -1)


def _by_hand(vectors: Vectors) -> Vectors:
    return vectors.reshape(*vectors.shape[:-1], -1, POSE_SIZE)
