# The points are the N0-Foundation paper's. It gives no ranges, so those are Neo's choice.
name: cable_winding
title: Cable Winding
column: Cable
instruction: Wind the cable around the posts.
reset: Take the cable off the posts, and lay it out with no loop or kink.
milestones:
  - text: The cable is held
    points: 20
  - text: It runs taut to the first post
    points: 30
  - text: It follows the route round the other posts
    points: 30
  - text: "The route is whole: no post left out, no tangle, no crossing"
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
  post board: {x_m: [0.04, 0.08], y_m: [-0.03, 0.03], yaw_deg: [-10, 10]}
  cable's free end: {x_m: [-0.14, -0.08], y_m: [-0.16, -0.08], yaw_deg: [-30, 30]}
# Going round a post repeats a motion on purpose.
limits: {strokes: true}
