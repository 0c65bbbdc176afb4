"""Whether the sketch's 16-bit cells still prune on input far larger than this machine can hold.

It fills a cluster worker's sketch from the workload and scales the cells up. That treats each rare n-gram of the sample
as a common one of the large input, so it overstates how many cells fill up.
"""

import argparse

import numpy as np
import pyarrow.dataset
from workload import corpus

from gramsift.transforms.core.count import sketch
from gramsift.transforms.core.rank.bounds import Bound
from gramsift.transforms.core.settings.budget import Budget
from gramsift.transforms.core.settings.features import RowOptions, TextOptions, features_of
from gramsift.transforms.core.tokenize.corpus_totals import Totals
from gramsift.transforms.core.tokenize.token_batch import BatchBuilder

BYTES_A_ROW = 128


def main(data: str, rows: int) -> None:
    options = RowOptions(label="label")
    features = features_of("description", TextOptions(split_on="[^a-z]+"), options)
    batches = []
    for batch in pyarrow.dataset.dataset(corpus(data, rows)).to_batches():
        builder = BatchBuilder(features, options)
        builder.add(batch)
        batches.append(builder.finish())
    totals = Totals.add([Totals.of(batch, features) for batch in batches], options)
    cells = np.zeros(Budget().sketch_cells(2**60, 100_000, 1), np.uint16)
    for batch in batches:
        steps = Bound.of(features[0], options, totals).steps(batch, totals)
        sketch.Cells(batch.tokens[0]).add_to(cells, features[0].counted_lengths, steps)
    print(f"{len(cells):,} cells\n| Input | Full cells, which cannot be pruned |\n| --- | ---: |")
    for terabytes in (0.1, 0.5, 1, 2, 4):
        times = terabytes * 1e12 / BYTES_A_ROW / rows
        print(f"| {terabytes} TB | {np.mean(cells >= sketch.FULL / times):.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="build/benchmarks", help="where the corpora are kept")
    parser.add_argument("--rows", type=int, default=10_000_000)
    main(**vars(parser.parse_args()))
