"""Shares the machine out among a job's workers, and says early what will not fit."""

import dataclasses
import os
import shutil

from gramsift.pipeline.job.settings import Settings
from gramsift.transforms.core.errors import InputError
from gramsift.transforms.core.rank import selection
from gramsift.transforms.core.settings.budget import LEAST_WORKER_MEMORY, MIB, Budget, usable_cores
from gramsift.transforms.core.settings.declare import size_text

_PROCESS_MEMORY = 480 * MIB  # Python with Beam, Arrow and Numba loaded, and the default vocabulary
_BYTES_PER_CANDIDATE = 400  # a few shortlists of it, and its place in the encoder
_LEAST_SPILL = {False: 0.4, True: 1.5}  # for each byte of text, by whether all counts are kept


@dataclasses.dataclass(frozen=True)
class Resources:
    workers: int
    budget: Budget

    @classmethod
    def of(cls, settings: Settings, remote: bool) -> "Resources":
        running, cores = settings.running, usable_cores()
        if remote:
            return cls(running.workers or cores, Budget())
        shared = running.memory - _PROCESS_MEMORY
        workers = running.workers or max(1, min(cores, shared // LEAST_WORKER_MEMORY))
        if shared < workers * LEAST_WORKER_MEMORY:
            raise InputError(
                f"--memory {size_text(running.memory)} is too little for {workers} worker{'s' * (workers > 1)}. "
                f"It takes at least {size_text(_PROCESS_MEMORY + workers * LEAST_WORKER_MEMORY)}."
            )
        return cls(workers, Budget(shared // workers))


def check_top_k(settings: Settings, text_bytes: int) -> None:
    """A `--top-k` far above what the input can hold costs nothing, so the input's size caps it."""
    most_ngrams = text_bytes // 6 * max(len(feature.counted_lengths) for feature in settings.features)
    needed = min(sum(map(selection.open_places, settings.features)), most_ngrams) * _BYTES_PER_CANDIDATE
    if needed > settings.running.memory // 2:
        raise InputError(
            f"Ranking so many entries takes about {size_text(needed)}, over half of --memory. "
            f"Lower --top-k, or pass --memory {-(-2 * needed >> 30)}GiB."
        )


def spill_warning(settings: Settings, folder: str, text_bytes: int) -> str | None:
    needed = int(text_bytes * _LEAST_SPILL[settings.job.keep_counts or bool(settings.job.update)])
    free = shutil.disk_usage(folder).free + sum(entry.stat().st_size for entry in os.scandir(folder))
    if needed <= free:
        return None
    return f"the spill needs over {size_text(needed)}, and {folder} has {size_text(free)}. See --spill-dir."
