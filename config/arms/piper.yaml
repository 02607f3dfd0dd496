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
moveit_group: arm
