# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: bottle_standing
title: Bottle Standing
column: Bottle
instruction: Stand the bottle up.
reset: Lay the bottle on its side. With no turn, its cap points forward.
milestones:
  - text: The lying bottle is held by its round side
    points: 25
  - text: It is off the table and turned toward upright
    points: 30
  - text: It is set down, balanced on its base
    points: 25
  - text: It is let go gently, and stays up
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
  bottle: {x_m: [-0.05, 0.05], y_m: [-0.08, 0.08], yaw_deg: [-45, 45]}
