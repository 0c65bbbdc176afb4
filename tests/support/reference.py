"""The slow, obvious way to do the whole job: Python strings, sets and the textbook formulas."""

import collections
import math
import re
import unicodedata

import regex
import scipy.stats

SINGLE_CHARACTER_SCRIPTS = ("CJK UNIFIED IDEOGRAPH", "HIRAGANA LETTER", "KATAKANA LETTER", "HALFWIDTH KATAKANA LETTER")


SPACELESS = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]\p{M}*"
PICTURE = r"[\p{Emoji}--[\x00-\xff™ℹ]][\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
EMOJI = rf"\p{{Regional_Indicator}}{{2}}|[0-9#*]\u20e3|{PICTURE}(?:\u200d{PICTURE})*"


def usual_form(character):
    tag, name = unicodedata.decomposition(character).partition(" ")[0], unicodedata.name(character, "")
    if character in "\xad\u2060\ufeff" or name.startswith("VARIATION SELECTOR"):
        return ""
    return (
        unicodedata.normalize("NFKC", character) if tag in ("<wide>", "<narrow>") or "LIGATURE" in name else character
    )


def words_of(text, split_on=None, keep_case=False, single_characters=True, tokenizer=2):
    text = text or ""
    if tokenizer == 2:
        text = regex.sub(rf"(?V1)({EMOJI})|\u200d", lambda found: found[1] or "", "".join(map(usual_form, text)))
    text = unicodedata.normalize("NFC", text)
    if not keep_case:
        text = regex.sub(r"(?<=[\p{L}\p{M}])Σ(?![\p{L}\p{M}])", "ς", text) if tokenizer == 2 else text
        text = "".join(character.lower()[0] for character in text)
    if split_on:
        return [word for word in re.split(split_on, text) if word and not set(word) & set("\r\n")]
    alone = regex.compile(f"(?V1){EMOJI}" + f"|{SPACELESS}" * single_characters)
    spaced, at = "", 0
    while at < len(text):
        found = tokenizer == 2 and alone.match(text, at)
        piece = found[0] if found else text[at]
        if found or (single_characters and unicodedata.name(piece, "").startswith(SINGLE_CHARACTER_SCRIPTS)):
            spaced += f" {piece} "
        else:
            spaced += piece if unicodedata.category(piece)[0] in "LMN" else " "
        at += len(piece)
    return [word for word in spaced.split(" ") if word]


def ngrams_of(words, low, high):
    return [
        " ".join(words[start : start + length])
        for start in range(len(words))
        for length in range(low, high + 1)
        if start + length <= len(words)
    ]


Row = collections.namedtuple("Row", "ngrams labels weight")


def term(both, holding, labeled, total):
    return both * math.log2(both * total / (holding * labeled)) if both > 1e-9 else 0.0


def tables(ngram, rows, several):
    """Tables of (weight with the n-gram, weight without) for each class."""
    rows = [row for row in rows if row.labels]

    def column(members):
        with_it = math.fsum(row.weight for row in members if ngram in row.ngrams)
        return with_it, math.fsum(row.weight for row in members if ngram not in row.ngrams)

    labels = sorted({label for row in rows for label in row.labels})
    inside = [column([row for row in rows if label in row.labels]) for label in labels]
    if not several:
        return [inside]
    outside = [column([row for row in rows if label not in row.labels]) for label in labels]
    return [list(pair) for pair in zip(inside, outside, strict=True)]


def cells(table):
    sides = [sum(column[side] for column in table) for side in (0, 1)]
    return [(side, column[side], sides[side], sum(column), sum(sides)) for column in table for side in (0, 1)]


def info_gain(ngram, rows, several):
    return sum(term(*cell[1:]) for table in tables(ngram, rows, several) for cell in cells(table))


def mi_terms(ngram, rows, several):
    found = [cells(table)[:1] if several else cells(table)[::2] for table in tables(ngram, rows, several)]
    return [cell[1:] for table in found for cell in table]


def score(name, ngram, rows, several=False):
    if name == "frequency":
        return math.fsum(row.weight * row.ngrams.count(ngram) for row in rows)
    if name == "rows":
        return math.fsum(row.weight for row in rows if ngram in row.ngrams)
    if name == "mi":
        return sum(term(*cell) for cell in mi_terms(ngram, rows, several))
    if name == "ami":
        by_chance = 0.0
        for _, holding, labeled, total in mi_terms(ngram, rows, several):
            counts = range(int(holding) + 1)
            chances = scipy.stats.hypergeom.pmf(counts, int(total), int(labeled), int(holding))
            by_chance += sum(chances[count] * term(count, holding, labeled, total) for count in counts)
        return score("mi", ngram, rows) - by_chance
    if name == "chi2":
        every_cell = [cell for table in tables(ngram, rows, several) for cell in cells(table)]
        pairs = [(seen, side * column / total) for _, seen, side, column, total in every_cell]
        return sum((seen - expected) ** 2 / expected for seen, expected in pairs if expected)
    if name == "info-gain" or " " not in ngram:
        return info_gain(ngram, rows, several)
    parts = ngram.rsplit(" ", 1)[0], ngram.split(" ", 1)[1]
    return min(info_gain(ngram, [row for row in rows if part in row.ngrams], several) for part in parts)
