# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: cup_stacking
title: Cup Stacking
column: Cups
instruction: Stack the cups.
reset: Part the cups and stand them upright. Replace one that is dented.
milestones:
  - text: The first cup is held
    points: 20
  - text: It is above the second, in line with it
    points: 30
  - text: It sits inside the second, and neither is out of shape
    points: 30
  - text: The stack stands by itself
    points: 20
# From the tool's pose at home, along the world's axes.
start:
  left:
    x_m: [-0.03, 0.03]
    y_m: [-0.03, 0.03]
    z_m: [-0.02, 0.02]
    yaw_deg: [-5, 5]
# From the middle of the mat: x forward, y to the robot's left.
layout:
  first cup: {x_m: [-0.05, 0.05], y_m: [-0.14, -0.06]}
  second cup: {x_m: [-0.05, 0.05], y_m: [0.06, 0.14]}
