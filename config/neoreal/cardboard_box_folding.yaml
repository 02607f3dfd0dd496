# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: cardboard_box_folding
title: Cardboard Box Folding
column: Box
instruction: Fold the cardboard into a box.
reset: Flatten the blank, or take a new one if it is torn or limp.
milestones:
  - text: The blank is held, and off the table
    points: 20
  - text: One side is folded up
    points: 30
  - text: The opposite side is pressed into place
    points: 30
  - text: The box keeps its shape, untorn
    points: 20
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
  blank: {x_m: [-0.04, 0.04], y_m: [-0.04, 0.04], yaw_deg: [-15, 15]}
