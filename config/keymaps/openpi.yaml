# An openpi model that was fine-tuned on an FR3's joints, with the keys of openpi's LIBERO example.
# Its output transform must keep 8 values, where that example keeps 7.
layout:
  embodiment: fr3
  inputs:
    observation.state: {shape: [8]}
    # The server pads these to 224×224.
    observation.images.third_view: {shape: [126, 224, 3], dtype: uint8}
    observation.images.left_wrist_view: {shape: [126, 224, 3], dtype: uint8}
  stretch: false
  # The chunk is the model's action_horizon.
  action: {key: action, size: 8, chunk: 50}
  horizon: 25
request:
  observation/state: {key: observation.state}
  observation/image: {key: observation.images.third_view}
  observation/wrist_image: {key: observation.images.left_wrist_view}
