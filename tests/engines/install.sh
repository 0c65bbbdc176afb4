#!/bin/sh
# Builds or fetches, while there is a network, what run.sh needs. Needs Go; Flink and Spark also need Java.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}
beam=$("$python" -c 'import importlib.metadata as m; print(m.version("apache-beam"))')
export GOBIN="${GRAMSIFT_ENGINE_BIN:-$PWD/build/engines}"

# The program with which Beam's worker image installs staged packages.
go install "github.com/apache/beam/sdks/v2/python/container@v$beam"
for engine in ${GRAMSIFT_ENGINES:-prism}; do
    if [ "$engine" = prism ]; then
        go install "github.com/apache/beam/sdks/v2/go/cmd/prism@v$beam"
    else
        "$python" -c 'import sys, gramsift.runners as r; r.fetch_jar(sys.argv[1], print)' "$engine"
    fi
done
