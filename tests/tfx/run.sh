#!/bin/sh
# Runs the TFX tests in the environment that install.sh built. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../.."
# Nothing was compiled at install time, as little of TFX's 4 GB is ever imported.
unset PYTHONDONTWRITEBYTECODE
# TFX has an older Arrow, with other Unicode tables, so those tests run here again.
serving=tests/tft/test_serving.py
exec .venv-tfx/bin/python -m pytest tests/tfx $serving::test_public_text_in_other_scripts \
    $serving::test_every_character_of_unicode_14 "$@"
