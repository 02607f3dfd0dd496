"""Measuring a camera's intrinsics from views of a printed board."""
