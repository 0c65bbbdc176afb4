"""The `gramsift` command. Whatever is slow to import waits until a subcommand needs it."""

import argparse
import dataclasses
import functools
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from typing import Any, NoReturn

from gramsift.pipeline import settings, startup, workspace
from gramsift.pipeline.io import stores
from gramsift.pipeline.io.manifest import Manifest
from gramsift.pipeline.messages import say
from gramsift.transforms.core import declare
from gramsift.transforms.core.errors import GramsiftError, InputError, unknown_name

_JOBS = {
    "run": "build vocabularies, then write records",
    "vocab": "build vocabularies only",
    "encode": "write records, with an earlier job's vocabulary and settings",
}
_EXAMPLE = "gramsift run --input 'data/*.tfrecord' --text description --label label --top-k 100000 --output out"
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def _shown_default(field: dataclasses.Field[Any]) -> str:
    if field.default is dataclasses.MISSING or not field.default or "default" in field.metadata["help"]:
        return ""
    if field.metadata["parse"] is declare.byte_size or field.name.endswith("_bytes"):
        return f" (default: {declare.size_text(field.default)})"
    return f" (default: {'-'.join(map(str, field.default)) if isinstance(field.default, tuple) else field.default})"


def _add_settings(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("job_file", nargs="?", metavar="JOB.yaml", help="settings named as the flags are; flags win")
    for title, group in settings.GROUPS.items():
        section = parser.add_argument_group(title)
        for field in dataclasses.fields(group):
            if field.name not in settings.NAMES[command]:
                continue
            how: dict[str, Any] = {"metavar": field.metadata["metavar"]}
            text = field.metadata["help"] + _shown_default(field)
            if field.metadata["parse"] is declare.switch:
                how = {"action": argparse.BooleanOptionalAction}
            elif field.name == "input":  # several at once, as a shell passes a glob that is not in quotes
                how, text = how | {"action": "extend", "nargs": "+"}, text + "; repeatable"
            elif field.name in ("text", "keep", "reserved", "column_type"):
                how, text = how | {"action": "append"}, text + "; repeatable"
            section.add_argument(declare.flag_of(field.name), default=argparse.SUPPRESS, help=text, **how)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="gramsift",
        description="Labeled n-gram vocabularies and tensor-ready records, in fixed memory.",
        epilog=f"example:\n  {_EXAMPLE}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str, **more: Any) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=purpose.capitalize() + ".", allow_abbrev=False, **more
        )

    for name, purpose in _JOBS.items():
        _add_settings(command(name, purpose, usage="%(prog)s [JOB.yaml] [flags] [-- Beam options]"), name)
    show = command("show", "show a result in the terminal")
    show.add_argument("output", metavar="OUT")
    show.add_argument("--label", help="the entries that point to this label")
    show.add_argument("--ngram", help="look one n-gram up")
    show.add_argument("--text", help="how this text is tokenized and encoded")
    diff = command("diff", "show what entered, left and moved between two results")
    diff.add_argument("first", metavar="A")
    diff.add_argument("second", metavar="B")
    for viewer in (show, diff):
        viewer.add_argument("--column", help="only this vocabulary")
        viewer.add_argument("--top", type=declare.integer(1), default=20, metavar="N", help="lines (default: 20)")
    command("clean", "remove what an unfinished job left behind").add_argument("output", metavar="OUT")
    command("doctor", "check what a runner needs").add_argument("--runner", help="a runner's name or config")
    command("fetch", "fetch an engine's jar ahead of time").add_argument("engine", help="flink, spark, or a config")
    return parser


def _open_earlier(beam_args: list[str], folder: str) -> Manifest:
    stores.reach(folder, beam_args)
    workspace.settle(folder)
    return Manifest.read(folder)


def _run_job(command: str, arguments: dict[str, Any], beam_args: list[str], own_process: bool) -> None:
    job_file = arguments.pop("job_file")
    if not job_file and len(arguments.get("input", ())) > 1 and arguments["input"][-1].endswith((".yaml", ".yml")):
        job_file = arguments["input"].pop()
    resolved = settings.resolve(command, arguments, job_file, functools.partial(_open_earlier, beam_args))
    if resolved.running.verbose:
        logging.basicConfig(level=logging.INFO)
    else:
        logging.getLogger().setLevel(logging.CRITICAL)
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    startup.share_one_heap()
    if own_process and resolved.stays_local and not beam_args:
        startup.hide_optional_packages()
    with startup.importing():
        from gramsift.pipeline.job import Job
    Job(resolved, beam_args).run()


def _run_tool(command: str, arguments: dict[str, Any], beam_args: list[str]) -> int:
    if command in ("show", "diff", "clean"):
        for name in arguments.keys() & {"output", "first", "second"}:
            stores.reach(arguments[name], beam_args)
    if command == "show":
        from gramsift.pipeline.report.terminal import show

        show(**arguments)
    elif command == "diff":
        from gramsift.pipeline.report.diff import diff

        diff(**arguments)
    elif command == "clean":
        say(workspace.clean(arguments["output"]))
    elif command == "fetch":
        from gramsift.runners import fetch_jar

        say(str(fetch_jar(arguments["engine"], say, beam_args)), sys.stdout)
    else:
        from gramsift.runners import doctor

        findings = doctor(arguments["runner"], beam_args)
        for finding in findings:
            say(f"{'ok ' if finding.ok else 'NO '} {finding.subject}: {finding.detail}", sys.stdout)
        return 0 if all(finding.ok for finding in findings) else InputError.exit_status
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 2 for wrong settings or input, 1 for a failed job, 130 if interrupted."""
    own = [os.fspath(argument) for argument in (sys.argv[1:] if argv is None else argv)]
    cut = own.index("--") if "--" in own else len(own)
    own, beam_args = own[:cut], own[cut + 1 :]
    try:
        parsed, unknown = _parser().parse_known_args(own or ["--help"])
        arguments = vars(parsed)
        command = arguments.pop("command")
        if unknown:
            raise InputError(_not_understood(command, unknown))
        if command not in _JOBS:
            return _run_tool(command, arguments, beam_args)
        _run_job(command, arguments, beam_args, own_process=argv is None)
        return 0
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, BrokenPipeError) and own[:1] in (["show"], ["diff"]):  # as in `gramsift show OUT | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        if not isinstance(error, GramsiftError | OSError | KeyboardInterrupt) and not stores.is_refusal(error):
            raise
        if "--verbose" in own:
            traceback.print_exception(error)
        interrupted = isinstance(error, KeyboardInterrupt)
        say("Interrupted." if interrupted else f"error: {error}")
        for advice in getattr(error, "__notes__", []):
            if advice.startswith("Finished work"):
                say(advice)
        return _INTERRUPTED if interrupted else getattr(error, "exit_status", 1)


def _not_understood(command: str, unknown: list[str]) -> str:
    flags = [argument.partition("=")[0] for argument in unknown if argument.startswith("--")]
    if not flags or command not in _JOBS:
        hint = " A flag takes one value, so repeat it for several." if command in _JOBS else ""
        return f"gramsift {command} does not take {unknown[0]!r}.{hint}"
    name = flags[0].removeprefix("--").replace("-", "_")
    if flags[0] == declare.flag_of(name) and (others := [job for job in _JOBS if name in settings.NAMES[job]]):
        fixed = " The vocabulary's job fixed it." if command == "encode" and name in settings.FIXED else ""
        return f"{flags[0]} is a flag of `gramsift {others[0]}`, and not of `gramsift {command}`.{fixed}"
    known = map(declare.flag_of, settings.NAMES[command])
    return f"gramsift {command} has {unknown_name('flag', flags[0], known)} Beam's options go after `--`."
