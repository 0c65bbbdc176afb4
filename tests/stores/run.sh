#!/bin/sh
# Runs the tests of stores, after install.sh. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../.."
exec sh tests/support/loopback_only.sh "${PYTHON:-.venv/bin/python}" -m pytest -m store tests/stores "$@"
