# The authors' N0-VTLA, post-trained on the tool poses of two arms (`vtla_tactile_posttrain`).
# Its poses are absolute, so the arm must stand as it stood in the training data.
layout:
  hands: [left, right]
  inputs:
    observation.eef_pose: {shape: [20]}
    # The cameras' own size. The server fits them to its model, as in its training.
    observation.images.third_view: {shape: [360, 640, 3], dtype: uint8}
    observation.images.left_wrist_view: {shape: [360, 640, 3], dtype: uint8}
    observation.images.right_wrist_view: {shape: [360, 640, 3], dtype: uint8}
    observation.images.left_wrist_left_tactile: {shape: [360, 640, 3], dtype: uint8}
    observation.images.left_wrist_right_tactile: {shape: [360, 640, 3], dtype: uint8}
    observation.images.right_wrist_left_tactile: {shape: [360, 640, 3], dtype: uint8}
    observation.images.right_wrist_right_tactile: {shape: [360, 640, 3], dtype: uint8}
  stretch: false
  action: {key: action.eef_pose, size: 20, chunk: 50}
  # Its authors advise the whole chunk, since the gripper closes late in it.
  horizon: 50
request:
  observation.state: {key: observation.eef_pose, pad_to: 32}
  observation.image.third_view: {key: observation.images.third_view}
  observation.image.left_wrist_view: {key: observation.images.left_wrist_view}
  observation.image.right_wrist_view: {key: observation.images.right_wrist_view}
  observation.image.left_wrist_left_tactile:
    {key: observation.images.left_wrist_left_tactile, with_baseline: true}
  observation.image.left_wrist_right_tactile:
    {key: observation.images.left_wrist_right_tactile, with_baseline: true}
  observation.image.right_wrist_left_tactile:
    {key: observation.images.right_wrist_left_tactile, with_baseline: true}
  observation.image.right_wrist_right_tactile:
    {key: observation.images.right_wrist_right_tactile, with_baseline: true}
reply: {pad_to: 32}
