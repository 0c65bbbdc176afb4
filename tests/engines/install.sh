#!/bin/sh
# Builds or fetches, while there is a network, what run.sh needs. Prism needs Go; Flink and Spark need Java.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}
beam=$("$python" -c 'import importlib.metadata as m; print(m.version("apache-beam"))')

for engine in ${GRAMSIFT_ENGINES:-prism}; do
    if [ "$engine" = prism ]; then
        # `container` is the program with which Beam's worker image installs staged packages.
        for program in go/cmd/prism python/container; do
            GOBIN=${GRAMSIFT_ENGINE_BIN:-$PWD/build/engines} go install "github.com/apache/beam/sdks/v2/$program@v$beam"
        done
    else
        "$python" -c 'import sys, gramsift.runners as r; r.fetch_jar(sys.argv[1], print)' "$engine"
    fi
done
