"""What each score needs. `rank/scores.py` has the formulas and `rank/bounds.py` the bounds."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Score:
    formula: str  # that candidates are ranked by
    bound: str  # what a row can add to that at most
    needs_labels: bool = True
    plain_rows_only: bool = False  # it holds only for unweighted rows with one label each
    rescored: bool = False  # a second stage scores each candidate against its two parts, which are a word shorter
    candidates_per_entry: int = 1


SCORES = {
    "frequency": Score("occurrences", "weight", needs_labels=False),
    "rows": Score("rows", "weight", needs_labels=False),
    "mi": Score("mi", "surprise"),
    "ami": Score("ami", "surprise", plain_rows_only=True),
    "info-gain": Score("info-gain", "gain"),
    "chi2": Score("chi2", "inverse share"),
    "conditional-gain": Score("info-gain", "gain", rescored=True, candidates_per_entry=10),
}
