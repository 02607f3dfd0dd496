# For ur5e_driver.launch.py. In UR's own controller manager, the gripper's controller would be
# stopped with the robot's program.
/**/controller_manager:
  ros__parameters:
    update_rate: 125
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    robotiq_gripper_controller:
      type: parallel_gripper_action_controller/GripperActionController

/**/robotiq_gripper_controller:
  ros__parameters:
    joint: robotiq_85_left_knuckle_joint
    # Robotiq's own file names an interface that its hardware does not export.
    max_effort_interface: robotiq_85_left_knuckle_joint/set_gripper_max_effort
    # The driver maps 0 to 235 onto the gripper's range, which starts at 20 N.
    max_effort: 0.0
    allow_stalling: true
