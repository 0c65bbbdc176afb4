import re
import shlex
from pathlib import Path

import pytest
from jobs import scores_of
from report_outputs import COLOURS, vocabulary_of

from gramsift.pipeline.cli import main

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_commands_of_the_manual(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("configs", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    printed = []
    for command in re.findall(r"(?m)^gramsift (.*)", (ROOT / "docs/inspecting.md").read_text()):
        assert main(shlex.split(command, comments=True)) == 0
        printed.append("".join(capsys.readouterr()))
    run, _, evaluated, best, label, ngram, text, vocab, diff = printed
    assert "Rows: 1,500 read, 1,500 written." in run and "Rows: 1,500 read, 1,500 counted." in vocab
    assert "macro F1" in evaluated and "A linear model was trained on" in evaluated
    assert "500 entries by mi" in best and "The label 'refund' has" in label and "'credit card' has id" in ngram
    assert "Tokens: ['where', 'is', 'the', 'parcel']" in text and "--score: mi → conditional-gain" in diff
    assert "come from all 1,500 rows" in Path("out/first/report.html").read_text()


def test_the_worked_example_of_the_scores():
    table = re.search(r"\| N-gram \|.*?\n\n", (ROOT / "docs/scores.md").read_text(), re.DOTALL)[0]
    (_, *scores), _, *rows = (
        [cell.strip("` ") for cell in line.split("|")[1:-1]] for line in table.strip().split("\n")
    )
    found = [scores_of(vocabulary_of(COLOURS, score=score)) for score in scores]
    assert [[ngram, *(f"{each[ngram]:g}" for each in found)] for ngram in ("red", "cup")] == rows
