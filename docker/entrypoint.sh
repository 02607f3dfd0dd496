#!/bin/bash
set -e
# This sources Jazzy too.
source /opt/neo/install/setup.bash --
exec "$@"
