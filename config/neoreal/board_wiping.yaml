# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: board_wiping
title: Board Wiping
column: Wipe
instruction: Hold the board and wipe it clean.
reset: Clean the board, and draw the mark anew.
milestones:
  - text: The eraser is held
    points: 15
  - text: The other hand steadies the board
    points: 25
  - text: The eraser crosses the mark without lifting
    points: 30
  - text: Nothing is left of the mark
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
  board: {x_m: [-0.02, 0.02], y_m: [0.02, 0.06], yaw_deg: [-10, 10]}
  mark: {x_m: [-0.04, 0.04], y_m: [0, 0.06], yaw_deg: [-45, 45]}
  eraser: {x_m: [-0.06, 0], y_m: [-0.26, -0.2], yaw_deg: [-20, 20]}
# Wiping repeats a motion on purpose.
limits: {strokes: true}
