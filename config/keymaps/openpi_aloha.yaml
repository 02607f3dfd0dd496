# An openpi model that was fine-tuned on two Pipers' joints, with the keys of openpi's ALOHA example
# and adapt_to_pi=False.
layout:
  hands: [left, right]
  embodiment: piper
  inputs:
    observation.state: {shape: [14]}
    # The server pads these to 224×224.
    observation.images.third_view: {shape: [126, 224, 3], dtype: uint8}
    observation.images.left_wrist_view: {shape: [126, 224, 3], dtype: uint8}
    observation.images.right_wrist_view: {shape: [126, 224, 3], dtype: uint8}
  stretch: false
  # The chunk is the model's action_horizon.
  action: {key: action, size: 14, chunk: 50}
  horizon: 25
request:
  state: {key: observation.state}
  cam_high: {key: observation.images.third_view, under: images, channels_first: true}
  cam_left_wrist: {key: observation.images.left_wrist_view, under: images, channels_first: true}
  cam_right_wrist: {key: observation.images.right_wrist_view, under: images, channels_first: true}
