#!/bin/sh
# Runs a command in a network namespace that has only `lo`, since the servers that tests start ask for no login.
export GRAMSIFT_MAY_LISTEN=1
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
