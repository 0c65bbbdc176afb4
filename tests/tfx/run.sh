#!/bin/sh
# Runs the TFX tests in the environment that install.sh built. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../.."
# Nothing was compiled at install time, as little of TFX's 4 GB is ever imported.
unset PYTHONDONTWRITEBYTECODE
# TFX has an older Arrow, with other kernels and Unicode tables, so the tests of those run here again.
serving=tests/tft/test_serving.py
exec sh tests/support/loopback_only.sh .venv-tfx/bin/python -m pytest tests/tfx \
    tests/input/test_csv.py tests/input/test_columnar.py tests/core/tokenize/test_tokenizer.py \
    $serving::test_public_text_in_other_scripts \
    $serving::test_every_character_of_unicode_14 "$@"
