name: neo

services:
  neo:
    image: neo:jazzy
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        EXTRAS: ${NEO_EXTRAS:-}
        PACKAGES: ${NEO_PACKAGES:-}
    # Takes then belong to the user on the host.
    user: ${NEO_USER:?set it to your UID:GID}
    # Debian and Ubuntu give these groups the same numbers everywhere.
    group_add: [audio, dialout, plugdev, video]
    # DDS finds the arm's driver by the network, and passes images through shared memory.
    network_mode: host
    ipc: host
    init: true
    # Time for the recorder to close an open take.
    stop_signal: SIGINT
    stop_grace_period: 130s
    environment:
      - DISPLAY
      - ROS_DOMAIN_ID
    volumes:
      - type: bind
        source: ${NEO_DIR:?set it to the folder for rigs, takes and datasets}
        target: /data
        # Docker would make it for root alone.
        bind: {create_host_path: false}
      # All of /dev, so that a device which is plugged in again comes back under its links.
      - /dev:/dev
      - /run/udev:/run/udev:ro
      - /tmp/.X11-unix:/tmp/.X11-unix:ro
    # Only these kinds of device can be opened.
    device_cgroup_rules:
      - c 13:* rw # Gamepads and pedals
      - c 81:* rw # Cameras
      - c 89:* rw # I2C
      - c 116:* rw # Sound
      - c 166:* rw # ttyACM
      - c 188:* rw # ttyUSB
      - c 189:* rw # USB, for libsurvive
      - c 226:* rw # Graphics
    # For a controller manager's real-time loop.
    ulimits:
      rtprio: 99
      memlock: -1
