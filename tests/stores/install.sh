#!/bin/sh
# Fetches the four servers that the tests of stores start, into build/stores. Needs micromamba, npm, Go and Maven.
set -eu
cd "$(dirname "$0")/../.."
folder=$PWD/build/stores
mkdir -p "$folder/azurite"

micromamba create --yes --quiet --prefix "$folder/seaweedfs" --channel conda-forge seaweedfs
npm install --silent --no-audit --no-fund --prefix "$folder/azurite" azurite@3.37.0
GOBIN=$folder go install github.com/fsouza/fake-gcs-server@v1.56.1
mvn --batch-mode --quiet --file tests/stores/hadoop.xml dependency:copy-dependencies -DoutputDirectory="$folder/hadoop"
