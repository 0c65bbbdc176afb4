#!/bin/sh
# Runs the engine tests on $GRAMSIFT_ENGINES (default: prism; also flink, spark). Arguments go to pytest.
# Job servers listen on every interface without authentication, so the tests get a network with only `lo`.
set -eu
cd "$(dirname "$0")/../.."
export GRAMSIFT_MAY_LISTEN=1
set -- "${PYTHON:-.venv/bin/python}" -m pytest -m engine tests/engines "$@"

if unshare --map-root-user --net ip link set lo up; then
    exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
echo "No network namespace can be made here: the job servers will be open to this machine's network." >&2
exec "$@"
