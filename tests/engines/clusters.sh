#!/bin/sh
# Runs clusters.py in a network of its own, after fetching the engines that it needs. Arguments go to clusters.py.
# Run install.sh and ../stores/install.sh first.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}
fetch() {
    folder=build/engines/$1
    shift
    [ -d "$folder" ] || "$python" -m pip install --quiet --no-deps --no-compile --target "$folder" "$@"
}
# Flink's start scripts are in one wheel, and its jars in another.
flink=$("$python" -c 'import importlib.metadata as m; print(m.version("apache-flink-libraries"))')
fetch flink-2 "apache-flink==$flink" "apache-flink-libraries==$flink"
fetch flink-1.20 'apache-flink==1.20.*' 'apache-flink-libraries==1.20.*'
fetch spark-3.5 'pyspark==3.5.*'
PYTHONPATH=tests/support:benchmarks exec sh tests/support/loopback_only.sh "$python" tests/engines/clusters.py "$@"
