# Universal Robots UR5e with a Robotiq 2F-85, through ur_robot_driver and ros2_robotiq_gripper.
name: ur5e
urdf: ur5e.urdf
flange: tool0
flange_to_tool: {xyz_m: [0, 0, 0.15]}
home: [0, -1.570796, 1.570796, -1.570796, -1.570796, -1.570796]
elbow: {joint: elbow_joint, straight_rad: 0}
link_radius_m: 0.06
# The upper arm and the forearm lie beside the lines between the joints.
body_radius_m: [0.08, 0.08, 0.2, 0.17, 0.07, 0.07, 0.08]
limits:
  acceleration: 5
  jerk: 200
  following_error_rad: 0.25
  sag_rad: 0.002
  force_n: 50
driver:
  interface: forward
  # The dashboard server.
  port: 29999
  rate_hz: 125
  controller: forward_position_controller
  command_topic: forward_position_controller/commands
  state_topic: joint_states
  wrench_topic: force_torque_sensor_broadcaster/wrench
  # A protective stop, an emergency stop and a pause all leave `robot_program_running` true.
  halts:
    - topic: io_and_status_controller/safety_mode
      type: ur_dashboard_msgs/msg/SafetyMode
      field: mode
      # Normal and reduced.
      running: [1, 2]
      reason: the robot is in a protective, safeguard or emergency stop
    - topic: io_and_status_controller/robot_program_running
    - topic: speed_scaling_state_broadcaster/speed_scaling
      type: std_msgs/msg/Float64
      running: [0.1, 1000]
      latched: false
      reason: the robot's program is paused, or its speed slider is at zero
  # A paused program would resume toward the driver's stored target, so both start afresh.
  recover:
    - {deactivate: [forward_position_controller]}
    - {service: dashboard_client/unlock_protective_stop}
    - {service: dashboard_client/stop}
    - {service: dashboard_client/play}
gripper:
  interface: action
  command_topic: robotiq/robotiq_gripper_controller/gripper_cmd
  parallel: true
  preempts: true
  # Any other controller passes on no force, and the driver then grips with about 120 N.
  parameters:
    max_effort_interface: robotiq_85_left_knuckle_joint/set_gripper_max_effort
    max_effort: 0.0
  state_topic: robotiq/joint_states
  # The knuckle's angle.
  joint: robotiq_85_left_knuckle_joint
  closed: 0.7929
  open: 0
  stroke_m: 0.085
  # The gripper's least force.
  effort: 0
  force_n: 20
# Fitted around the meshes of UR's description and Robotiq's.
links:
  base_link:
    - {from_m: [0, 0, 0.027], to_m: [0, 0, 0.044], radius_m: 0.081}
  shoulder_link:
    - {from_m: [0, -0.006, -0.009], to_m: [0, -0.013, 0], radius_m: 0.085}
  upper_arm_link:
    - {from_m: [0, 0, 0.1], to_m: [0, 0, 0.175], radius_m: 0.073}
    - {from_m: [-0.06, 0, 0.138], to_m: [-0.37, 0, 0.138], radius_m: 0.061}
    - {from_m: [-0.425, 0, 0.1], to_m: [-0.425, 0, 0.175], radius_m: 0.072}
  forearm_link:
    - {from_m: [0, 0, -0.005], to_m: [0, 0, 0.03], radius_m: 0.069}
    - {from_m: [-0.05, 0, 0.007], to_m: [-0.36, 0, 0.007], radius_m: 0.05}
    - {from_m: [-0.392, 0, -0.02], to_m: [-0.392, 0, 0.04], radius_m: 0.045}
  wrist_1_link:
    - {from_m: [0, 0.023, -0.001], to_m: [0, 0.009, -0.048], radius_m: 0.046}
    - {from_m: [0, -0.012, -0.046], to_m: [0, -0.026, 0.001], radius_m: 0.048}
  wrist_2_link:
    - {from_m: [0, -0.024, 0], to_m: [0.001, -0.014, -0.022], radius_m: 0.047}
    - {from_m: [0, 0.015, -0.02], to_m: [0, 0.025, 0], radius_m: 0.049}
  wrist_3_link:
    - {from_m: [-0.015, 0.012, -0.026], to_m: [-0.016, -0.008, -0.025], radius_m: 0.03}
    - {from_m: [0.002, 0.02, -0.025], to_m: [0.018, 0.008, -0.025], radius_m: 0.031}
    - {from_m: [0.017, -0.011, -0.025], to_m: [-0.004, -0.019, -0.025], radius_m: 0.03}
  tool0:
    - {from_m: [0, 0, 0.035], to_m: [0, 0, 0.061], radius_m: 0.044}
