# syntax=docker/dockerfile:1.7-labs
# Neo on the official ROS 2 Jazzy image, with rviz, MoveIt, ros2_control and libsurvive.
FROM ros:jazzy
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /opt/neo

# The manifests alone, so that a change to the code does not install ROS 2's packages again.
COPY --parents src/*/package.xml ./
# More apt packages, for an arm's driver or what building it needs.
ARG PACKAGES=""
# ROS 2's archive keeps only the newest version of a package, so a pin would soon break the build.
# hadolint ignore=DL3008,SC2086
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri python3-venv usbutils \
        ros-jazzy-ros2-control ros-jazzy-ros2-controllers ros-jazzy-ur-dashboard-msgs \
        $PACKAGES \
    && rosdep update --rosdistro jazzy \
    && rosdep install -y --from-paths src --ignore-src --rosdistro jazzy \
    && rm -rf /var/lib/apt/lists/*

# Nodes get the Python that ran colcon, which must see both ROS 2's packages and pip's.
RUN python3 -m venv --system-site-packages /opt/venv
ENV PATH=/opt/venv/bin:$PATH
COPY . .
# For example `learn`, to serve a checkpoint. Never `ros`.
ARG EXTRAS=""
# Neo itself comes from colcon. libsurvive's wheel is tagged for Python 3.10, but is plain ctypes.
RUN pip install --no-cache-dir --constraint constraints-jazzy.txt ".${EXTRAS:+[$EXTRAS]}" \
    && pip uninstall -y neo-tactile \
    && pip install --no-cache-dir --no-deps --only-binary :all: --python-version 3.10 \
        --platform "manylinux2014_$(uname -m)" --target /opt/venv/lib/python3.12/site-packages \
        pysurvive==1.1.21

# hadolint ignore=SC1091
RUN . /opt/ros/jazzy/setup.bash && python -m colcon build && rm -rf build log

# The container shares the host's network, where ROS 2 would otherwise search the whole subnet.
ENV ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST HOME=/data
RUN install -d -o 1000 -g 1000 /data
WORKDIR /data
USER 1000:1000
ENTRYPOINT ["/opt/neo/docker/entrypoint.sh"]
CMD ["bash"]
