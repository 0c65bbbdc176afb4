"""Seeded graphs of Beam's primitives, each with the result that plain Python gives."""

import collections
import random

import apache_beam as beam
from apache_beam.testing.util import assert_that, equal_to


def _groups(pairs):
    groups = collections.defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups.items()


def _total(pair):
    """Takes a pair whose value is a number, or a group."""
    return pair[0], pair[1] if isinstance(pair[1], int) else sum(pair[1])


def _by_parity(pair):
    return beam.pvalue.TaggedOutput("odd", pair) if pair[1] % 2 else pair


def add_random_graph(pipeline, seed, steps=8):
    """Every PCollection holds (key, number), and each is checked."""
    rng = random.Random(seed)
    pairs = [(rng.choice(["a", "b", "c", ""]), rng.randrange(100)) for _ in range(rng.randrange(30))]
    made = [(pipeline | f"{seed} Create" >> beam.Create(pairs).with_output_types(tuple[str, int]), pairs)]
    for step in range(steps):
        (first, values), (second, others), label = rng.choice(made), rng.choice(made), f"{seed}.{step}"
        summed = [(key, sum(group)) for key, group in _groups(values)]
        match rng.randrange(7):
            case 0:
                made.append(((first, second) | label >> beam.Flatten(), values + others))
            case 1:
                made.append((first | label >> beam.Reshuffle(), values))
            case 2:
                made.append((first | label >> beam.CombinePerKey(sum), summed))
            case 3:
                made.append((first | label >> beam.GroupByKey() | f"{label} sum" >> beam.Map(_total), summed))
            case 4:  # groups that no transform reads before they travel on
                grouped = first | label >> beam.GroupByKey()
                twice = (grouped, grouped | f"{label} spread" >> beam.Reshuffle()) | f"{label} both" >> beam.Flatten()
                made.append((twice | f"{label} sum" >> beam.Map(_total), summed * 2))
            case 5:
                add = beam.MapTuple(lambda key, n, side=None: (key, n + sum(side[key])), beam.pvalue.AsMultiMap(second))
                totals = collections.Counter({key: sum(group) for key, group in _groups(others)})
                made.append((first | label >> add, [(key, n + totals[key]) for key, n in values]))
            case 6:
                odd = (first | label >> beam.Map(_by_parity).with_outputs("odd", main="even"))["odd"]
                made.append((odd, [pair for pair in values if pair[1] % 2]))
    numbered = [
        each | f"{seed} number {n}" >> beam.Map(lambda pair, n=n: (n, pair)) for n, (each, _) in enumerate(made)
    ]
    expected = [(n, pair) for n, (_, values) in enumerate(made) for pair in values]
    assert_that(numbered | f"{seed} all" >> beam.Flatten(), equal_to(expected), label=f"{seed} check")
