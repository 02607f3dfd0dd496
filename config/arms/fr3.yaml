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
  # Desk.
  port: 443
  rate_hz: 100
  controller: fr3_arm_controller
  command_topic: fr3_arm_controller/joint_trajectory
  # `joint_states` is a copy at only 30 Hz.
  state_topic: franka/joint_states
  wrench_topic: franka_robot_state_broadcaster/external_wrench_in_stiffness_frame
  # franka_ros2 sets no collision thresholds, so the last program's would stand. The upper ones
  # trip the robot's reflex. Their force is above `force_n`, so that the bridge holds first.
  prepare:
    - service: service_server/set_force_torque_collision_behavior
      type: franka_msgs/srv/SetForceTorqueCollisionBehavior
      request:
        lower_torque_thresholds_nominal: [25.0, 25.0, 22.0, 20.0, 19.0, 17.0, 14.0]
        upper_torque_thresholds_nominal: [35.0, 35.0, 32.0, 30.0, 29.0, 27.0, 24.0]
        lower_force_thresholds_nominal: [30.0, 30.0, 30.0, 25.0, 25.0, 25.0]
        upper_force_thresholds_nominal: [60.0, 60.0, 60.0, 35.0, 35.0, 35.0]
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
# Fitted around franka_description's collision meshes.
links:
  fr3_link0:
    - {from_m: [0.019, -0.025, 0.135], to_m: [0.035, 0.025, 0.132], radius_m: 0.035}
    - {from_m: [-0.01, -0.014, 0.055], to_m: [-0.012, 0.013, 0.056], radius_m: 0.1}
    - {from_m: [-0.083, -0.06, 0.033], to_m: [-0.08, 0.06, 0.033], radius_m: 0.051}
    - {from_m: [-0.133, 0.053, 0.02], to_m: [-0.133, -0.049, 0.017], radius_m: 0.028}
  fr3_link1:
    - {from_m: [0, -0.048, -0.023], to_m: [-0.001, -0.054, 0], radius_m: 0.078}
    - {from_m: [0, -0.013, -0.1], to_m: [0, 0, -0.165], radius_m: 0.063}
  fr3_link2:
    - {from_m: [0, 0.002, 0.053], to_m: [0.001, -0.023, 0.045], radius_m: 0.078}
    - {from_m: [0.001, -0.101, 0.012], to_m: [0, -0.167, 0], radius_m: 0.063}
  fr3_link3:
    - {from_m: [0.008, 0, -0.067], to_m: [0, 0, -0.1], radius_m: 0.061}
    - {from_m: [0.081, 0.034, -0.003], to_m: [0.077, 0.053, -0.007], radius_m: 0.067}
  fr3_link4:
    - {from_m: [-0.002, 0.001, 0.037], to_m: [-0.005, 0.004, 0.049], radius_m: 0.069}
    - {from_m: [-0.077, 0.068, 0.002], to_m: [-0.083, 0.101, 0], radius_m: 0.063}
  fr3_link5:
    - {from_m: [0, 0.09, -0.003], to_m: [0, 0.045, 0], radius_m: 0.057}
    - {from_m: [0, 0.002, -0.236], to_m: [-0.003, 0.035, -0.204], radius_m: 0.061}
    - {from_m: [0.001, 0.103, -0.058], to_m: [0.002, 0.071, -0.164], radius_m: 0.039}
  fr3_link6:
    - {from_m: [0.089, 0.039, -0.002], to_m: [0.064, 0.043, 0.002], radius_m: 0.05}
    - {from_m: [0.082, -0.021, 0.004], to_m: [0.09, -0.019, -0.003], radius_m: 0.055}
    - {from_m: [0.018, 0.006, 0.014], to_m: [0.001, -0.001, 0.005], radius_m: 0.055}
  fr3_link7:
    - {from_m: [-0.032, -0.005, 0.074], to_m: [-0.007, -0.032, 0.075], radius_m: 0.032}
    - {from_m: [0, 0.02, 0.075], to_m: [0.023, -0.003, 0.076], radius_m: 0.047}
    - {from_m: [0.033, 0.065, 0.081], to_m: [0.063, 0.035, 0.08], radius_m: 0.022}
  fr3_link8:
    - {from_m: [-0.057, -0.057, -0.005], to_m: [-0.058, -0.057, 0.05], radius_m: 0.025}
    - {from_m: [-0.031, -0.03, -0.004], to_m: [-0.033, -0.033, 0.048], radius_m: 0.032}
    - {from_m: [0.029, 0.031, 0.026], to_m: [-0.003, -0.004, 0.024], radius_m: 0.047}
    - {from_m: [0.056, 0.055, 0.045], to_m: [0.052, 0.053, 0.002], radius_m: 0.03}
