# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: board_insertion
title: Board Insertion
column: Board
instruction: Insert the circuit board into the slot.
reset: Put the board back in its holder, and look it over for damage.
milestones:
  - text: The circuit board is held
    points: 20
  - text: Its edge is at the slot, in line with it
    points: 30
  - text: It enters under a light push
    points: 30
  - text: It is all the way in, unbent and unharmed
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
  board holder: {x_m: [-0.03, 0.03], y_m: [-0.16, -0.1], yaw_deg: [-10, 10]}
  slot: {x_m: [-0.02, 0.02], y_m: [0.08, 0.12], yaw_deg: [-5, 5]}
