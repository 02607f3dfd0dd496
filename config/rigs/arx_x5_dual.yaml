# Two ARX X5 arms, side by side. Copy it with `neo rig arx_x5_dual > my_rig.yaml`, then put in your
# own camera ports, and for fingers of your own give flange_to_tool, to the point between their
# pads.
name: arx_x5_dual
embodiment: arx_x5
hands:
  left:
    wrist:
      device: {driver: uvc, port: "1-1"}
    tactile_left:
      device: {driver: uvc, port: "1-2"}
    tactile_right:
      device: {driver: uvc, port: "1-3"}
    pose: {}
    gripper: {}
    joint_states:
      names: &joints [joint1, joint2, joint3, joint4, joint5, joint6]
    command:
      joint_states: {names: *joints}
      pose: {}
      gripper: {}
    base_in_world: {xyz_m: [0, 0.3, 0]}
    arm: {namespace: /left_arm, driver: {can: can1}}
  right:
    wrist:
      device: {driver: uvc, port: "2-1"}
    tactile_left:
      device: {driver: uvc, port: "2-2"}
    tactile_right:
      device: {driver: uvc, port: "2-3"}
    pose: {}
    gripper: {}
    joint_states:
      names: *joints
    command:
      joint_states: {names: *joints}
      pose: {}
      gripper: {}
    base_in_world: {xyz_m: [0, -0.3, 0]}
    arm: {namespace: /right_arm, driver: {can: can3}}
third_view:
  device: {driver: uvc, port: "3-1"}
