# Franka Research 3 with the Franka Hand, through franka_ros2.
name: fr3
urdf: fr3.urdf
flange: fr3_link8
flange_to_tool: {xyz_m: [0, 0, 0.1034], quat_xyzw: [0, 0, -0.38268343, 0.92387953]}
home: [0, -0.785398, 0, -2.356194, 0, 1.570796, 0.785398]
elbow: {joint: fr3_joint4, straight_rad: -0.467}
link_radius_m: 0.07
body_radius_m: 0.11
limits:
  # The robot allows 10 and 5000.
  acceleration: 8
  jerk: 200
  # As libfranka's rate_limiting.h has it.
  speed_near_ends:
    offset: [0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35]
    gain: [12, 5.17, 7, 8, 34, 11, 34]
  following_error_rad: 0.25
  sag_rad: 0.015
  force_n: 40
driver:
  interface: trajectory
  rate_hz: 100
  controller: fr3_arm_controller
  command_topic: fr3_arm_controller/joint_trajectory
  # `joint_states` is a copy at only 30 Hz.
  state_topic: franka/joint_states
  wrench_topic: franka_robot_state_broadcaster/external_wrench_in_stiffness_frame
  recover:
    - {action: action_server/error_recovery, type: franka_msgs/action/ErrorRecovery}
    - {hardware: FrankaHardwareInterface}
    - {activate: [joint_state_broadcaster, franka_robot_state_broadcaster]}
gripper:
  interface: action
  command_topic: franka_gripper/gripper_action
  move_action: franka_gripper/move
  state_topic: franka_gripper/joint_states
  # One finger's travel.
  joint: fr3_finger_joint1
  closed: 0
  # Just under 80 mm, since the driver aborts a goal beyond the width that it found by homing.
  open: 0.0398
  stroke_m: 0.0796
  effort: 30
moveit_group: fr3_arm
