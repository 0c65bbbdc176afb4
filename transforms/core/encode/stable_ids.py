"""Carries an earlier vocabulary's ids into a later one, so that what was trained on it stays valid."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.encode.vocabulary import Vocabulary
from gramsift.transforms.core.errors import InputError
from gramsift.transforms.core.settings.features import Feature
from gramsift.transforms.core.tokenize.labels import typed_labels


def _with_column(table: pa.Table, name: str, values: np.ndarray) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, pa.array(values, table[name].type))


def with_labels_appended(new: Vocabulary, old: Vocabulary) -> Vocabulary:
    """The old labels keep their ids, and those that are new follow them."""
    rows = dict(zip(map(str, new.labels), new.label_rows, strict=True))
    names = list(dict.fromkeys([*map(str, old.labels), *rows]))
    position = {name: index for index, name in enumerate(names)}
    moved = np.array([*map(position.get, rows), -1])
    table = _with_column(new.table, "label_id", moved[ragged.to_numpy(new.table["label_id"])])
    return dataclasses.replace(new, table=table, labels=typed_labels(names), label_rows=[rows[name] for name in names])


def check_stable(feature: Feature, old: Vocabulary) -> None:
    if (feature.buckets, feature.options.room) != (old.feature.buckets, old.feature.options.room):
        raise InputError("--stable-ids keeps the buckets where they are, so --oov-buckets and --room cannot change.")


def with_stable_ids(new: Vocabulary, old: Vocabulary) -> tuple[Vocabulary, int]:
    """The old entries as they were, then the new ones that there is room for; and how many found no room.

    With neither buckets nor room, nothing lies behind the entries, and the vocabulary simply grows wider.
    """
    entering = new.table.filter(pc.invert(pc.is_in(new.table["ngram"], old.table["ngram"])))
    fixed_width = old.feature.buckets or old.feature.options.room
    added = entering[: old.oov_start - old.size] if fixed_width else entering
    table = pa.concat_tables([old.table, added]).combine_chunks()
    table = _with_column(table, "id", np.arange(len(table)))
    stable = dataclasses.replace(
        new, table=table, oov_start=max(old.oov_start, len(table)), unknown_idf=old.unknown_idf
    )
    return stable, len(entering) - len(added)
