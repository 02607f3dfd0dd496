# ARX X5 (2025 model) with its gripper, through arx_x5_controller.
name: arx_x5
urdf: arx_x5.urdf
flange: link6
# The approach is along link6's x.
flange_to_tool: {xyz_m: [0.145, 0, 0], quat_xyzw: [0, 0.70710678, 0, 0.70710678]}
home: [0, 1.3, 1.1, -0.8, 0, 0]
elbow: {joint: joint3, straight_rad: 2.917}
link_radius_m: 0.04
body_radius_m: 0.08
limits:
  # The vendor states none.
  acceleration: 8
  jerk: 200
  following_error_rad: 0.35
driver:
  interface: arx
  can: can1
  can_parameter: arm_can_id
  # The driver's default is 0, the 2023 model.
  parameters: {arm_end_type: 2}
  rate_hz: 100
  command_topic: arm_cmd
  state_topic: arm_status
gripper:
  interface: with_arm
  joint: gripper
  # Motor units. The 2023 model turns the other way: {open: 5, stroke_m: 0.08}.
  closed: 0
  open: -3.4
  stroke_m: 0.082
# Fitted around the meshes of ARX_Model and arx5-sdk. That of link2 is an estimate.
links:
  base_link:
    - {from_m: [0, -0.001, 0.012], to_m: [-0.001, 0.001, 0.036], radius_m: 0.04}
  link1:
    - {from_m: [-0.002, -0.002, 0.007], to_m: [-0.001, -0.032, 0.009], radius_m: 0.023}
    - {from_m: [0.02, -0.035, 0.04], to_m: [0.008, -0.037, 0.023], radius_m: 0.019}
    - {from_m: [0.017, 0.029, 0.035], to_m: [0, 0.024, 0.012], radius_m: 0.027}
  link2:
    - {from_m: [0, 0, 0], to_m: [-0.264, 0, 0], radius_m: 0.045}
  link3:
    - {from_m: [0.003, 0, -0.008], to_m: [0.108, 0, -0.061], radius_m: 0.048}
    - {from_m: [0.245, 0, -0.056], to_m: [0.175, 0.002, -0.055], radius_m: 0.04}
  link4:
    - {from_m: [0.066, -0.001, -0.064], to_m: [0.058, -0.001, -0.061], radius_m: 0.037}
    - {from_m: [0.012, -0.019, 0.001], to_m: [0.021, -0.021, -0.02], radius_m: 0.031}
    - {from_m: [0.01, 0.016, 0.001], to_m: [0.019, 0.018, -0.018], radius_m: 0.031}
  link5:
    - {from_m: [0.005, 0, 0.083], to_m: [0, 0, 0.023], radius_m: 0.036}
  link6:
    - {from_m: [0.02, 0, -0.001], to_m: [0.02, 0, 0], radius_m: 0.034}
    - {from_m: [0.069, -0.08, 0.003], to_m: [0.071, -0.037, 0.001], radius_m: 0.013}
    - {from_m: [0.054, 0, 0], to_m: [0.061, 0, 0.01], radius_m: 0.035}
    - {from_m: [0.071, 0.035, 0.001], to_m: [0.069, 0.082, -0.003], radius_m: 0.012}
