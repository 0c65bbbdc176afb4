"""The main job in DuckDB, Polars and Spark SQL: the top 100,000 n-grams by `mi`, written one to a line.

All use mi = Σ n(g,y)·log2(n(g,y) / p(y)) - n(g)·log2(n(g)), which needs no second join.
"""

import argparse
from pathlib import Path

TOP_K = 100_000


def with_duckdb(files: str, word: str, longest: int, scratch: Path) -> list[str]:
    import duckdb

    def ngrams_of(length: int) -> str:
        joined = " || ' ' || ".join(f"words[i + {step}]" for step in range(length))
        return f"[{joined} FOR i IN range(1, len(words) - {length - 2})]"

    ngrams = " || ".join(["words", *map(ngrams_of, range(2, longest + 1))])
    settings = {"memory_limit": "16GB", "temp_directory": str(scratch), "preserve_insertion_order": False}
    query = f"""
        SELECT ngram
        FROM (
            SELECT ngram, label, count(*)::DOUBLE AS together
            FROM (
                SELECT unnest(list_distinct({ngrams})) AS ngram, label
                FROM (SELECT regexp_extract_all(lower(description), $word) AS words, label FROM read_parquet($files))
            )
            GROUP BY ngram, label
        )
        JOIN (SELECT label, count(*) / sum(count(*)) OVER () AS share FROM read_parquet($files) GROUP BY label)
        USING (label)
        GROUP BY ngram
        ORDER BY sum(together * log2(together / share)) - sum(together) * log2(sum(together)) DESC, ngram DESC
        LIMIT {TOP_K}
    """
    return [
        ngram for (ngram,) in duckdb.connect(config=settings).execute(query, {"files": files, "word": word}).fetchall()
    ]


def with_polars(files: str, word: str, longest: int, scratch: Path) -> list[str]:
    import polars as pl

    rows = pl.scan_parquet(files)
    row, ngram, together = pl.col("row"), pl.col("ngram"), pl.col("together").cast(pl.Float64)
    split = pl.col("description").str.to_lowercase().str.extract_all(word)
    words = rows.with_row_index("row").select(row, "label", ngram=split).explode("ngram").drop_nulls()

    def ngrams_of(length: int) -> pl.LazyFrame:
        joined = pl.concat_str([ngram.shift(-step) for step in range(length)], separator=" ")
        return words.with_columns(ngram=pl.when(row.shift(1 - length) == row).then(joined)).drop_nulls()

    shares = rows.group_by("label").len().select("label", share=pl.col("len") / pl.col("len").sum())
    pairs = pl.concat([words, *map(ngrams_of, range(2, longest + 1))]).unique()
    sums = (
        pairs.group_by(ngram, "label")
        .len("together")
        .join(shares, on="label")
        .group_by(ngram)
        .agg(lifted=(together * (together / pl.col("share")).log(2)).sum(), rows=together.sum())
    )
    scored = sums.select(ngram, score=pl.col("lifted") - pl.col("rows") * pl.col("rows").log(2))
    best = scored.top_k(TOP_K, by=["score", "ngram"]).collect(engine="streaming")
    return best.sort("score", "ngram", descending=True)["ngram"].to_list()


def with_spark(files: str, word: str, longest: int, scratch: Path) -> list[str]:
    from pyspark.sql import SparkSession

    def ngrams_of(length: int) -> str:
        joined = ", ".join(f"words[i + {step}]" for step in range(length))
        return f"transform(slice(words, {length}, size(words)), (last, i) -> concat_ws(' ', {joined}))"

    settings = {"spark.driver.memory": "8g", "spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    settings |= {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.local.dir": str(scratch),
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    spark.read.parquet(files).createTempView("texts")
    query = f"""
        SELECT /*+ BROADCAST(shares) */ ngram
        FROM (
            SELECT ngram, label, double(count(*)) AS together
            FROM (
                SELECT explode(array_distinct(concat({", ".join(["words", *map(ngrams_of, range(2, longest + 1))])})))
                    AS ngram, label
                FROM (SELECT regexp_extract_all(lower(description), :word, 0) AS words, label FROM texts)
            )
            GROUP BY ngram, label
        )
        JOIN (SELECT label, count(*) / sum(count(*)) OVER () AS share FROM texts GROUP BY label) AS shares
        USING (label)
        GROUP BY ngram
        ORDER BY sum(together * log2(together / share)) - sum(together) * log2(sum(together)) DESC, ngram DESC
        LIMIT {TOP_K}
    """
    return [row.ngram for row in spark.sql(query, {"word": word}).collect()]


if __name__ == "__main__":
    peers = {"DuckDB": with_duckdb, "Polars": with_polars, "Spark SQL": with_spark}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output", type=Path, help="a folder for description.txt")
    parser.add_argument("--word", default="[a-z]+")
    parser.add_argument("--longest", type=int, default=2)
    given = parser.parse_args()
    given.output.mkdir(parents=True, exist_ok=True)
    entries = peers[given.peer](f"{given.corpus}/*.parquet", given.word, given.longest, given.output / "spill")
    (given.output / "description.txt").write_text("".join(f"{entry}\n" for entry in entries), encoding="utf-8")
