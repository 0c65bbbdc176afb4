"""All that the stages of one vocabulary job share."""

import dataclasses
from collections.abc import Iterable

import pyarrow as pa

from gramsift.transforms.core.build.block_store import Store
from gramsift.transforms.core.build.monitor import Monitor
from gramsift.transforms.core.count.saved_counts import KeptCounts
from gramsift.transforms.core.rank import selection
from gramsift.transforms.core.rank.bounds import Bound, has_bound, least_cell_to_count
from gramsift.transforms.core.rank.selector import Selector
from gramsift.transforms.core.settings.budget import Budget
from gramsift.transforms.core.settings.features import Feature, RowOptions
from gramsift.transforms.core.tokenize.corpus_totals import Totals
from gramsift.transforms.core.tokenize.row_check import RowCheck

_FAN_OUT_BITS = 6  # a batch is cut into at most 64 pieces, until the input is so large that 64 × 64 are too few


@dataclasses.dataclass(frozen=True)
class CountingJob:
    """Stages name a feature by its index in `features`. A subclass may rank in its own way."""

    features: tuple[Feature, ...]
    rows: RowOptions
    budget: Budget = dataclasses.field(default_factory=Budget)
    store: Store = dataclasses.field(default_factory=Store)
    monitor: Monitor = dataclasses.field(default_factory=Monitor)
    prune: bool = True
    repeats: bool = False  # count a row once for each occurrence of an n-gram in it
    keep_every_token: bool = False  # also the empty token, and those with a line break
    earlier: KeptCounts | None = None  # counts to add to
    keep_counts_in: str | None = None
    totals_path: str | None = None  # where to write the totals, for the driver

    def pruned(self, feature: int) -> bool:
        needs_all = self.keep_counts_in or self.earlier
        return self.prune and not needs_all and has_bound(self.features[feature], self.rows)

    def sketch_cells(self, feature: int, totals: Totals) -> int:
        ngrams = totals.ngrams[self.features[feature].name]
        share = ngrams / max(sum(totals.ngrams.values()), 1)
        return self.budget.sketch_cells(ngrams, selection.open_places(self.features[feature]), share)

    def bound(self, feature: int, totals: Totals) -> Bound:
        return Bound.of(self.features[feature], self.rows, totals)

    def partition_bits(self, feature: int, totals: Totals) -> tuple[int, int]:
        """The bits of the coarse partitions that batches are cut into, and of the fine ones that surely fit."""
        fine = self.budget.partition_bits(totals.ngrams[self.features[feature].name])
        return min(fine, max(_FAN_OUT_BITS, fine // 2)), fine

    def row_check(self) -> RowCheck:
        return RowCheck(self.features, self.rows)

    def check(self, totals: Totals) -> None:
        totals.check_usable(self.features, self.rows)

    def selector(self, feature: int, totals: Totals) -> Selector:
        return Selector(self.features[feature], self.rows, totals)

    def trim(self, feature: int, shortlists: Iterable[pa.Table]) -> pa.Table:
        return selection.trim(shortlists, self.features[feature])

    def least_cell_to_count(self, feature: int, shortlist: pa.Table, totals: Totals) -> int:
        return least_cell_to_count(shortlist, self.features[feature], totals, self.bound(feature, totals))
