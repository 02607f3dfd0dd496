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
  command_topic: robotiq_gripper_controller/gripper_cmd
  preempts: true
  state_topic: joint_states
  # The knuckle's angle.
  joint: robotiq_85_left_knuckle_joint
  closed: 0.7929
  open: 0
  stroke_m: 0.085
  effort: 20
moveit_group: ur_manipulator
