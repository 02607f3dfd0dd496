# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: bag_packing
title: Bag Packing
column: Bag
instruction: Put the items in the bag and zip it shut.
reset: Unzip and empty the bag, and leave its mouth open.
milestones:
  - text: Every item is in the bag
    points: 50
  - text: The zip's pull is held
    points: 20
  - text: The zip is shut from end to end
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
  bag: {x_m: [0.08, 0.12], y_m: [-0.04, 0.04], yaw_deg: [-10, 10]}
  first item: {x_m: [-0.12, -0.06], y_m: [0.1, 0.16], yaw_deg: [-45, 45]}
  second item: {x_m: [-0.12, -0.06], y_m: [-0.03, 0.03], yaw_deg: [-45, 45]}
  third item: {x_m: [-0.12, -0.06], y_m: [-0.16, -0.1], yaw_deg: [-45, 45]}
