# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: fruit_collection
title: Fruit Collection
column: Fruit
instruction: Put the fruit in the dish.
reset: Empty the dish. Replace fruit that is bruised.
milestones:
  - text: The fruit is held, neither slipping nor crushed
    points: 30
  - text: It is off the table, unharmed
    points: 25
  - text: It is above the dish
    points: 20
  - text: It lies in the dish, let go
    points: 25
# From the tool's pose at home, along the world's axes.
start:
  left:
    x_m: [-0.03, 0.03]
    y_m: [-0.03, 0.03]
    z_m: [-0.02, 0.02]
    yaw_deg: [-5, 5]
# From the middle of the mat: x forward, y to the robot's left.
layout:
  fruit: {x_m: [-0.06, 0.06], y_m: [-0.16, -0.06], yaw_deg: [-90, 90]}
  dish: {x_m: [-0.04, 0.04], y_m: [0.1, 0.16]}
