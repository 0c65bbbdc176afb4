"""Fields within structs, and within lists of structs, by their dotted names."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gramsift.transforms.core.arrays import ragged


def dotted(
    fields: Iterable[pa.Field], above: tuple[str, ...] = (), in_list: bool = False
) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    """The path and the type of each field. Below a list, that is the list of all the row's values."""
    for field in fields:
        is_list = ragged.is_list(field.type)
        inner = field.type.value_type if is_list else field.type
        yield (*above, field.name), pa.large_list(inner) if in_list else field.type
        if pa.types.is_struct(inner):
            yield from dotted(inner, (*above, field.name), in_list or is_list)


def pick(values: pa.Array, path: Sequence[str]) -> pa.Array:
    if not path:
        return values
    if not ragged.is_list(values.type):
        return pick(pc.struct_field(values, [path[0]]), path[1:])
    objects, offsets = ragged.cells_of(values)
    cells, inner_offsets = ragged.cells_of(pick(objects, path))
    present = ragged.to_numpy(cells.is_valid())  # an object that lacks the field adds nothing
    offsets = ragged.offsets_of(present)[inner_offsets[offsets]]
    return pa.LargeListArray.from_arrays(
        offsets, cells if present.all() else cells.cast(ragged.plain_type(cells.type)).filter(present)
    )
