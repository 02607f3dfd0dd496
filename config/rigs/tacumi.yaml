# One handheld TacUMI. Copy it with `neo rig tacumi > my_rig.yaml`, then put in your own ports and
# serial: `neo doctor my_rig.yaml` lists the ones that it finds.
name: tacumi
hands:
  left:
    wrist:
      device: {driver: uvc, port: "1-1"}
    tactile_left:
      device: {driver: uvc, port: "1-2"}
      # For a GelSight Mini or a DIGIT, add `sensor: gelsight_mini` or `sensor: digit`.
    tactile_right:
      device: {driver: uvc, port: "1-3"}
    pose:
      device: {driver: libsurvive, serial: LHR-00000001}
    gripper:
      device: {driver: serial, port: /dev/ttyACM0}
