import functools

import pytest
import torch
from loader_outputs import checked_dense
from torch.utils.data import DataLoader

from gramsift.pipeline.loaders import collate_sparse
from gramsift.transforms.core.errors import InputError

COMPRESSED = [torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc]
LAYOUTS = [torch.sparse_coo, *COMPRESSED]
pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def sparse(dense, layout, **options):
    blocksize = (2, 3) if layout in (torch.sparse_bsr, torch.sparse_bsc) else None
    return dense.to_sparse(layout=layout, blocksize=blocksize, **options)


def members(*dense_shape):
    """From empty to full."""
    random = torch.Generator().manual_seed(0)
    masks = [torch.rand(6, 12, *[1] * len(dense_shape), generator=random) < share for share in (0.1, 0, 0.03, 0.4, 1)]
    return [(1 + torch.rand(6, 12, *dense_shape, generator=random)) * mask for mask in masks]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dense_shape", [(), (2,)])
@pytest.mark.parametrize("count", [1, 3, 4, 5])
@pytest.mark.parametrize("stack", ["auto", "sparse"])
def test_members_with_different_counts(layout, dense_shape, count, stack):
    dense = members(*dense_shape)[:count]
    result = collate_sparse([sparse(member, layout, dense_dim=len(dense_shape)) for member in dense], stack=stack)
    assert result.layout == (layout if stack == "auto" else torch.sparse_coo)
    assert torch.equal(checked_dense(result), torch.stack(dense))


@pytest.mark.parametrize("layout", COMPRESSED)
def test_batches_of_batches(layout):
    dense = members()[:4]
    pairs = [collate_sparse([sparse(member, layout) for member in pair]) for pair in (dense[:2], dense[2:])]
    assert torch.equal(checked_dense(collate_sparse(pairs, stack="batch")), torch.stack(dense).reshape(2, 2, 6, 12))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shared_indices_are_stored_once(layout):
    dense = [members()[0] * scale for scale in (1, 2, 3)]
    result = collate_sparse([sparse(member, layout) for member in dense], stack="dense")
    assert (result.layout, result.dense_dim()) == (layout, 1)
    assert len(result.values()) == len(sparse(dense[0], layout).values())
    assert torch.equal(checked_dense(result), torch.stack(dense, dim=2))


def test_uncoalesced_members_are_summed():
    member = torch.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 3.0], (3,))
    assert checked_dense(collate_sparse([member, member])).tolist() == [[2, 0, 4]] * 2
    assert checked_dense(collate_sparse([member, member], stack="dense")).tolist() == [[2, 2], [0, 0], [4, 4]]


@pytest.mark.parametrize("workers", [0, 2])
def test_nested_members_through_a_data_loader(workers):
    dense = members()
    rows = [({str(layout): sparse(x, layout) for layout in LAYOUTS}, (x, i, "name")) for i, x in enumerate(dense)]
    collate = functools.partial(collate_sparse, stack="auto")
    batches = list(DataLoader(rows, batch_size=2, num_workers=workers, collate_fn=collate))
    assert [numbers.tolist() for _, (_, numbers, _) in batches] == [[0, 1], [2, 3], [4]]
    for by_layout, (expected, _, names) in batches:
        assert list(names) == ["name"] * len(expected)
        for layout in LAYOUTS:
            assert by_layout[str(layout)].layout == layout
            assert torch.equal(checked_dense(by_layout[str(layout)]), expected)


@pytest.mark.parametrize(
    ("other", "stack", "message"),
    [
        (torch.eye(3).to_sparse(), "auto", r"different shapes: \(2, 2\) in member 0, and \(3, 3\) in member 1"),
        (torch.eye(2), "auto", "different layouts"),
        (torch.eye(2).double().to_sparse(), "auto", "different types"),
        (torch.ones(2, 2).to_sparse(), "dense", "members 0 and 1 have different ones"),
        (torch.eye(2).to_sparse(), "batch", "COO tensor has no batch dimensions"),
        (torch.eye(2).to_sparse(), "dence", "Did you mean 'dense'"),
    ],
)
def test_members_that_cannot_stack(other, stack, message):
    with pytest.raises(InputError, match=message):
        collate_sparse([torch.eye(2).to_sparse(), other], stack=stack)


def test_block_sizes_must_agree():
    with pytest.raises(InputError, match=r"different block sizes: \(1, 2\) in member 0, and \(2, 1\)"):
        collate_sparse([torch.eye(2).to_sparse_bsr((1, 2)), torch.eye(2).to_sparse_bsr((2, 1))])
