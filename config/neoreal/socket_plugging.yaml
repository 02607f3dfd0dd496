# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: socket_plugging
title: Socket Plugging
column: Socket
instruction: Put the plug into the socket.
reset: Pull the plug out. The socket must be fixed down, and not live.
milestones:
  - text: The plug is held
    points: 20
  - text: Its pins face the holes, the right way round
    points: 30
  - text: It slides in straight, and does not jam
    points: 30
  - text: It is all the way in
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
  plug: {x_m: [-0.04, 0.04], y_m: [-0.14, -0.08], yaw_deg: [-20, 20]}
  socket: {x_m: [-0.03, 0.03], y_m: [0.06, 0.12], yaw_deg: [-10, 10]}
