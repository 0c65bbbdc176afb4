"""What `gramsift evaluate` finds, and how it is put into words."""

import dataclasses

from gramsift.pipeline.report.figures import percent


@dataclasses.dataclass(frozen=True)
class AtSize:
    """On the eval rows. Each error is one standard error."""

    size: int
    accuracy: float
    accuracy_error: float
    macro_f1: float
    macro_f1_error: float


@dataclasses.dataclass(frozen=True)
class OfLabel:
    label: int | str
    f1: float
    rows: int  # among the eval rows that were used


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What `gramsift.evaluate` returns.

    Attributes:
        sizes: Each with its `size`, `accuracy`, `macro_f1`, `accuracy_error` and `macro_f1_error`, the largest first.
        advised_size: The smallest that is as good as the best.
        still_rising: Whether the largest is clearly better than the next, and more entries could be had.
        worst_labels: Each with its `label`, `f1` and `rows`, at the largest size.
        rows_used: How many labeled rows of `train` and of `eval` were used.
        rows: How many there are.
        shared: Whether the size is that of `width`, which cannot be cut.
    """

    sizes: list[AtSize]
    advised_size: int
    still_rising: bool
    worst_labels: list[OfLabel]
    rows_used: dict[str, int]
    rows: dict[str, int]
    shared: bool

    def conclusions(self) -> list[str]:
        advised = next(each for each in self.sizes if each.size == self.advised_size)
        used = {
            split: f"{self.rows_used[split]:,}" + f" of {rows:,}" * (self.rows_used[split] < rows)
            for split, rows in self.rows.items()
        }
        lines = [f"A linear model was trained on {used['train']} rows, and tested on {used['eval']}."]
        reached = percent(advised.accuracy)
        if self.shared:
            lines.append(f"{advised.size:,} shared columns reach {reached}. For another --width, run the job again.")
        elif self.still_rising:
            lines.append(f"Accuracy still rises at {advised.size:,} entries, with {reached}. Try a larger --top-k.")
        else:
            lines.append(f"--top-k {advised.size} is the smallest size that is as good as the best, with {reached}.")
        if self.rows_used["train"] < self.rows["train"]:
            lines.append("That is on a seeded sample. A model that trains on all the rows may gain from more entries.")
        return lines
