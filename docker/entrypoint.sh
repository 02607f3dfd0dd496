#!/bin/bash
set -e
# This sources Jazzy too.
source /opt/neo/install/setup.bash --
# The vendors' drivers and messages, where the user has built them.
if [ -f /data/drivers/install/local_setup.bash ]; then
    source /data/drivers/install/local_setup.bash --
fi
exec "$@"
