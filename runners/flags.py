"""Beam options as Beam's own parser reads them, with what it would ignore refused."""

import argparse
import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from gramsift.transforms.core.errors import InputError

JAVA_ENGINES = ("flink", "spark")


def _refuse(message: str) -> NoReturn:
    raise InputError(f"Beam options: {message}")


def _beam_parser() -> argparse.ArgumentParser:
    from apache_beam.options.pipeline_options import PipelineOptions

    parsers: list[Any] = []
    PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)  # the only public way to the whole parser
    parsers[0].error = _refuse
    return parsers[0]


class Flags:
    """One job's Beam flags. `values` holds each option that Beam's Python SDK knows."""

    def __init__(self, runner: str, engine: str, args: Sequence[str], required: Mapping[str, str]) -> None:
        self.runner, self.engine, self.args = runner, engine, list(args)
        self.values, self._unknown = _beam_parser().parse_known_args(self.args)
        if self.values.runner:
            _refuse("choose the runner with gramsift's own --runner, before the `--`.")
        given = {arg.partition("=")[0] for arg in self.args}
        missing = [f"--{name} ({meaning})" for name, meaning in required.items() if f"--{name}" not in given]
        if missing:
            raise InputError(f"{runner} needs these Beam options, after a `--`: {'; '.join(missing)}.")
        if engine not in JAVA_ENGINES and not self.values.job_endpoint:  # a job server may add options of its own
            self.refuse_unknown()

    @property
    def starts_job_server(self) -> bool:
        """False where a job server is running already, or Beam hands the job to the cluster's REST service."""
        others = self.values.job_endpoint or self.values.flink_submit_uber_jar or self.values.spark_submit_uber_jar
        return self.engine in (*JAVA_ENGINES, "prism") and not others

    def refuse_unknown(self, engine_options: Iterable[str] = ()) -> None:
        """Refuses a flag that neither the SDK nor the engine knows."""
        engine_flags = {f"--{name}" for name in engine_options}
        takes_value = False
        for arg in self._unknown:
            flag = arg.partition("=")[0]
            if flag not in engine_flags and not (takes_value and not arg.startswith("--")):
                known = [*engine_flags, *(f"--{name}" for name in vars(self.values))]
                hints = [f" Did you mean {near}?" for near in difflib.get_close_matches(flag, known, n=1)]
                _refuse(f"{flag!r} is not an option of Beam or of {self.runner}.{''.join(hints)}")
            takes_value = arg in engine_flags

    def pipeline_options(self, *more: str) -> Any:
        from gramsift.runners.views import CachedViews

        return CachedViews([f"--runner={self.runner}", *self.args, *more])

    def validate(self) -> str:
        """Runs Beam's own validator, in the way that reaches for no cloud service."""
        from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
        from apache_beam.runners import create_runner

        try:
            runner = create_runner(self.runner)
        except (ImportError, ValueError, AttributeError) as error:
            raise InputError(f"Beam cannot load the runner {self.runner!r}: {error}") from None
        options = self.pipeline_options("--dry_run=true")  # without it, Beam asks about each bucket
        validator = PipelineOptionsValidator(options, runner)
        # Without a valid location, the validator would create a bucket.
        errors = validator.is_service_runner() and validator.validate_gcs_path(self.values, "temp_location")
        if errors := errors or validator.validate():
            _refuse(" ".join(errors))
        return f"valid for {self.runner}"
