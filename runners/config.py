"""Runner configs: YAML files that name a Beam runner and its options."""

import dataclasses
import json
import os
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

import gramsift.configs
from gramsift.runners import prerequisites
from gramsift.runners.flags import Flags
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, unknown_name

SHIPPED = Path(gramsift.configs.__file__).parent
_KEYS = {"runner": str, "remote": bool, "shared_folders": list, "required": dict, "options": dict, "flink_conf": dict}
_KINDS = {str: "a name", bool: "true or false", list: "a list", dict: "a mapping"}
_MIN_JAVA_MB = 512
_TASKS_PER_WORKER = 16


@dataclasses.dataclass(frozen=True)
class RunnerConfig:
    """Where a job runs. `remote` says that its workers are on other machines."""

    name: str
    runner: str
    remote: bool = False
    shared_folders: list[str] = dataclasses.field(default_factory=list)
    required: dict[str, str] = dataclasses.field(default_factory=dict)
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    flink_conf: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def engine(self) -> str:
        """The runner's short name, under any spelling that Beam takes: `flink` for FlinkRunner."""
        return self.runner.rpartition(".")[2].lower().removesuffix("runner")

    @property
    def spills(self) -> bool:
        """Whether blocks go to local spill files, and not through the engine's shuffle."""
        return self.engine == "fnapi"

    def check(self, paths: list[str], beam_args: list[str]) -> None:
        """Refuses what cannot work, before anything is fetched or started."""
        for path in filter(files.is_local, paths if self.remote else []):
            if not any(Path(os.path.normpath(path)).is_relative_to(folder) for folder in self.shared_folders):
                raise InputError(
                    f"{path!r} is on this machine, but the workers of {self.name!r} are not. Use shared storage such "
                    "as gs://, s3:// or hdfs://, or an absolute path below one of the runner config's shared_folders."
                )
        if beam_args or not self.spills:  # a plain Direct job is spared the import of Beam here
            flags = self.flags(beam_args)
            for check in prerequisites.checks(flags, self.remote).values():
                check()

    def flags(self, beam_args: Sequence[str], workers: int = 1, memory: int = 0) -> Flags:
        """The config's options followed by the user's, which therefore win."""
        own = [flag for name, value in self.options.items() for flag in _as_flags(name, value)]
        filled = [fill(flag, workers, memory) for flag in own]
        return Flags(self.runner, self.engine, [*filled, *beam_args], self.required)


def fill(text: str, workers: int, memory: int) -> str:
    """Replaces a config's placeholders. Any other `$` stays as it is."""
    half = max(_MIN_JAVA_MB, memory >> 21)
    return string.Template(text).safe_substitute(
        workers=workers, tasks=workers * _TASKS_PER_WORKER, half_memory_mb=half
    )


def _as_flags(name: str, value: Any) -> list[str]:
    if isinstance(value, bool) or value is None:
        return [f"--{name}"] if value else []
    values = value if isinstance(value, list) else [value]
    return [f"--{name}={json.dumps(one, default=str) if isinstance(one, dict) else one}" for one in values]


def load_runner(name_or_path: str) -> RunnerConfig:
    """A shipped config by its name, or the user's own YAML file."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise InputError(f"--runner: {unknown_name('runner', name_or_path, shipped)} A YAML file also serves.")
    try:
        with path.open("rb") as stream:
            content = yaml.safe_load(stream)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the runner config {path}: {error}") from None
    if not isinstance(content, dict) or not content.get("runner"):
        raise InputError(f"{path}: a runner config is a mapping that names a Beam runner, as in `runner: FlinkRunner`.")
    given = {key: value for key, value in content.items() if value is not None}
    for key, value in given.items():
        if key not in _KEYS:
            raise InputError(f"{path}: {unknown_name('key', str(key), _KEYS)}")
        if not isinstance(value, _KEYS[key]):
            raise InputError(f"{path}: {key} must be {_KINDS[_KEYS[key]]}, not {value!r}.")
    config = RunnerConfig(name_or_path, **given)
    if not all(isinstance(folder, str) and Path(folder).is_absolute() for folder in config.shared_folders):
        raise InputError(f"{path}: shared_folders must be absolute paths.")
    if config.engine == "direct":
        raise InputError(f"{path}: write FnApiRunner. Beam's DirectRunner may download and start Prism instead.")
    return config
