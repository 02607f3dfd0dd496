<?xml version="1.0"?>
<!-- A Robotiq 2F-85 on a UR's tool0, for a controller manager of its own. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="robotiq_2f85">
  <xacro:arg name="port" default="/dev/ttyUSB0"/>
  <xacro:include filename="$(find robotiq_description)/urdf/robotiq_2f_85_macro.urdf.xacro"/>

  <link name="tool0"/>
  <!-- Zero is the gripper's least force, 20 N. Robotiq's description asks for half of its range. -->
  <xacro:robotiq_gripper name="robotiq" prefix="" parent="tool0" com_port="$(arg port)"
      gripper_force_multiplier="0.0">
    <!-- The thickness of the coupling. -->
    <origin xyz="0 0 0.011"/>
  </xacro:robotiq_gripper>
</robot>
