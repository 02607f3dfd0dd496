# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: towel_folding
title: Towel Folding
column: Towel
instruction: Fold the towel.
reset: Lift the towel by its middle, and drop it on its place from 20 cm.
milestones:
  - text: Both hands hold the towel
    points: 20
  - text: It lies spread and flat
    points: 25
  - text: The edges that are to meet are lined up
    points: 25
  - text: It lies folded as intended
    points: 30
# From the tool's pose at home, along the world's axes.
start:
  left: &range
    x_m: [-0.02, 0.02]
    y_m: [-0.02, 0.02]
    z_m: [-0.02, 0.02]
    yaw_deg: [-5, 5]
  right: *range
# From the middle of the mat: x forward, y to the robot's left.
layout:
  towel: {x_m: [-0.05, 0.05], y_m: [-0.05, 0.05], yaw_deg: [-90, 90]}
# Shaking or smoothing the towel repeats a motion on purpose.
limits: {strokes: true}
