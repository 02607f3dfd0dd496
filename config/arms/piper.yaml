# AgileX Piper with its gripper, through agx_arm_ros.
name: piper
urdf: piper.urdf
flange: link6
flange_to_tool: {xyz_m: [0, 0, 0.1358]}
home: [0, 1.3, -1.1, 0, 0.8, 0]
elbow: {joint: joint3, straight_rad: -2.831}
link_radius_m: 0.04
body_radius_m: 0.07
limits:
  acceleration: 5
  jerk: 200
  following_error_rad: 0.35
  trail_s: 0.085
driver:
  interface: joint_state
  can: can0
  can_parameter: can_port
  rate_hz: 100
  command_topic: control/joint_states
  state_topic: feedback/joint_states
  recover:
    - {service: enable_agx_arm, type: std_srvs/srv/SetBool, request: {data: true}}
gripper:
  interface: with_arm
  joint: gripper
  # The smaller of the two grippers; the larger opens to 0.1.
  closed: 0
  open: 0.07
  stroke_m: 0.07
  effort: 1
# Fitted around agx_arm_urdf's meshes.
links:
  base_link:
    - {from_m: [0.02, -0.023, 0.019], to_m: [-0.036, -0.024, 0.02], radius_m: 0.031}
    - {from_m: [-0.041, 0, 0.057], to_m: [-0.042, 0.013, 0.023], radius_m: 0.037}
    - {from_m: [0.002, -0.001, 0.068], to_m: [-0.003, -0.001, 0.07], radius_m: 0.041}
    - {from_m: [-0.018, 0.037, 0.024], to_m: [0.032, 0.011, 0.018], radius_m: 0.034}
  link1:
    - {from_m: [0, 0.02, -0.003], to_m: [0, 0.006, -0.027], radius_m: 0.038}
    - {from_m: [0, -0.017, -0.001], to_m: [0, -0.008, -0.027], radius_m: 0.037}
  link2:
    - {from_m: [0.228, -0.027, 0], to_m: [0.204, -0.034, 0.004], radius_m: 0.048}
    - {from_m: [0.029, -0.004, -0.001], to_m: [0, 0.002, 0], radius_m: 0.056}
    - {from_m: [0.278, -0.006, -0.02], to_m: [0.279, -0.008, 0.02], radius_m: 0.048}
    - {from_m: [0.153, -0.027, 0.001], to_m: [0.088, -0.016, 0], radius_m: 0.031}
  link3:
    - {from_m: [-0.015, -0.033, -0.001], to_m: [0.001, 0.002, 0], radius_m: 0.048}
    - {from_m: [-0.022, -0.198, 0], to_m: [-0.025, -0.167, -0.001], radius_m: 0.033}
    - {from_m: [-0.022, -0.079, 0.001], to_m: [-0.021, -0.124, -0.001], radius_m: 0.024}
  link4:
    - {from_m: [0, 0.003, -0.002], to_m: [0.001, 0.002, -0.01], radius_m: 0.041}
  link5:
    - {from_m: [0, -0.005, -0.011], to_m: [0, -0.07, 0], radius_m: 0.036}
  link6:
    - {from_m: [0.001, 0.065, 0.057], to_m: [0, 0.044, 0.055], radius_m: 0.023}
    - {from_m: [-0.001, 0.004, 0.034], to_m: [0, -0.011, 0.039], radius_m: 0.046}
    - {from_m: [-0.001, -0.057, 0.052], to_m: [0, -0.069, 0.058], radius_m: 0.019}
