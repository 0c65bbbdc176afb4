"""`OUT/label_names.json`: what the input calls its integer labels. Only `show` and the report read it."""

import dataclasses
import json
from collections.abc import Sequence

from gramsift.transforms.core import files
from gramsift.transforms.core.encode.vocabulary import Vocabulary

LABEL_NAMES = "label_names.json"


def read_label_names(output: str) -> list[str]:
    """The name of label 0, 1 and so on."""
    path = files.join(output, LABEL_NAMES)
    return json.loads(files.read_bytes(path)) if files.exists(path) else []


def write_label_names(output: str, names: Sequence[str]) -> None:
    files.write_bytes(files.join(output, LABEL_NAMES), json.dumps(names).encode())


def with_names(vocabulary: Vocabulary, names: Sequence[str]) -> Vocabulary:
    """For display only."""
    by_label = {str(label): name for label, name in enumerate(names)}
    labels = [by_label.get(str(label), str(label)) for label in vocabulary.labels]
    return dataclasses.replace(vocabulary, labels=labels) if names else vocabulary
