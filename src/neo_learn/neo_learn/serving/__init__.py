"""Checkpoints as policies: Neo's own, and LeRobot's."""
