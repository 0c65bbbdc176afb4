"""All that a job works out, and can refuse, before any worker starts."""

import dataclasses
from typing import Any

from gramsift.pipeline.input.format_table import FORMATS
from gramsift.pipeline.input.options import InputOptions
from gramsift.pipeline.input.plan import InputPlan, plan_input
from gramsift.pipeline.input.reader import Wanted
from gramsift.pipeline.job import resources, update
from gramsift.pipeline.job.settings import Settings
from gramsift.pipeline.output.label_names import read_label_names
from gramsift.pipeline.output.manifest import Manifest
from gramsift.pipeline.output.part_files import check_writable
from gramsift.transforms.core import files
from gramsift.transforms.core.encode import stable_ids
from gramsift.transforms.core.encode.record_encoder import record_schema
from gramsift.transforms.core.encode.vocabulary import Vocabulary
from gramsift.transforms.core.errors import InputError
from gramsift.transforms.core.settings.declare import flag_of, strings
from gramsift.transforms.core.tokenize import splitting
from gramsift.transforms.core.tokenize.row_check import RowCheck


def _taken_over(settings: Settings) -> str:
    """The earlier job's way to read its files, which may not suit these."""
    names = [
        name for name in ("format", "delimiter", "quote", "escape", "encoding", "columns") if name in settings.inherited
    ]
    values = {name: value for name in names if (value := getattr(settings.input, name)) != getattr(InputOptions, name)}
    return " ".join(f"{flag_of(name)} {','.join(strings(value))!r}" for name, value in values.items())


class Preflight:
    def __init__(self, settings: Settings, remote: bool) -> None:
        self._settings, job = settings, settings.job
        for feature in settings.features:
            splitting.check_pattern(feature.options.split_on)
        self.notes: list[str] = []
        self.warnings: list[str] = []
        if (taken := _taken_over(settings)) and settings.input.input:
            self.notes.append(f"Reading as the earlier job did: {taken}.")
        self.resources = resources.Resources.of(settings, remote)
        self.earlier = update.Earlier.read(job.update, settings) if job.update else None
        self.vocabularies = self._earlier_vocabularies()

        self.everything = self._plan(settings.input) if settings.input.input else None
        self.files = self.everything.files if self.everything else []
        earlier = job.vocabulary or job.update
        self.label_names = (self.everything and self.everything.label_names) or (
            read_label_names(earlier) if earlier else []
        )
        if earlier and read_label_names(earlier) != self.label_names[: len(read_label_names(earlier))]:
            raise InputError(
                f"The input numbers its classes otherwise than {earlier} did, so their labels cannot be mixed."
            )
        self.to_count = None if settings.command == "encode" else self._not_yet_counted()
        self.bytes_to_count = sum(shard.size for shard in self.to_count.shards) if self.to_count else 0
        if not remote:
            counted = sum(file["size"] for file in self.earlier.inputs) if self.earlier else 0
            if settings.command == "encode":
                shared = resources.ENCODER_GROWTH * sum(each.table.nbytes for each in self.vocabularies)
            else:
                shared = resources.vocabulary_memory(settings, self.bytes_to_count + counted)
            needs = resources.needs_of(settings, self.everything, self.earlier.counts if self.earlier else None)
            to_read = sum(shard.size for shard in self.everything.shards) if self.everything else 0
            self.resources = resources.Resources.of(settings, remote, needs, shared, to_read + counted)

        if settings.command != "vocab" and (rows := self.everything):
            self.format = job.records or FORMATS[rows.format].records
            self.kept = [name for name in job.keep if name in rows.schema.names]
            self.schema = record_schema(settings.features, settings.rows, rows.schema, self.kept)
            check_writable(self.format, self.schema)

    @property
    def meant_to_be_stable(self) -> bool:
        """Whether the job that this one updates kept its ids, or left room to."""
        stored = Manifest.read(str(self._settings.job.update)).settings
        return bool(stored["stable_ids"]) or any(each.feature.options.room for each in self.vocabularies)

    def identity(self) -> list[Any]:
        """What must be the same for finished work to be reused."""
        inputs = [(files.absolute(file.name), file.size, file.modified) for file in self.files]
        earlier = [vocabulary.digest for vocabulary in self.vocabularies], self.earlier and self.earlier.inputs
        return [inputs, earlier, dataclasses.asdict(self.resources)]

    def _earlier_vocabularies(self) -> list[Vocabulary]:
        """Those to encode with, or to update."""
        settings = self._settings
        if not (folder := settings.job.vocabulary or settings.job.update):
            return []
        columns = Manifest.read(folder).columns
        found = [Vocabulary.load(files.join(folder, columns[each.name].vocabulary)) for each in settings.features]
        pairs = list(zip(settings.features, found, strict=True))
        if settings.command == "encode":  # it may ask for other values or buckets
            return [dataclasses.replace(vocabulary, feature=feature) for feature, vocabulary in pairs]
        for feature, vocabulary in pairs if settings.job.stable_ids else []:
            stable_ids.check_stable(feature, vocabulary)
        return found

    def _plan(self, options: InputOptions) -> InputPlan:
        settings, job, rows = self._settings, self._settings.job, self._settings.rows
        encoding = settings.command == "encode"
        # New data may lack the labels, the weights and the kept columns of the job that built the vocabulary.
        optional = [rows.label, rows.weight, *(job.keep if "keep" in settings.inherited else ())] if encoding else []
        check = RowCheck(settings.features, rows, labels_required=not encoding)
        others = tuple(filter(None, [*job.keep, job.holdout_key]))
        required = {*(job.text or ()), job.holdout_key, *(() if "keep" in settings.inherited else job.keep)}
        absent = tuple(name for name in optional if name and name not in required)
        whole = tuple(feature.column for feature in settings.features if feature.options.pretokenized)
        wanted = Wanted(tuple(job.text or ()), rows.label, rows.weight, others, absent, check, whole)
        try:
            plan = plan_input(options, wanted, self.resources.budget.batch_bytes, self.resources.workers)
        except InputError as error:
            if taken := _taken_over(settings):
                raise InputError(f"{error} It was read as in the earlier job: {taken}.") from error
            raise
        check.check_schema(plan.schema)
        if encoding and rows.label and rows.label not in plan.schema.names:
            self.notes.append(f"The input has no column {rows.label!r}, so the records have no labels.")
        return plan

    def _not_yet_counted(self) -> InputPlan | None:
        if not self.earlier or not self.everything:
            return self.everything
        given = self.everything.files
        new = self.earlier.not_yet_counted(given, self.everything.format)
        for file, counted in self.earlier.continued(new, self.everything.format)[:1]:
            self.warnings.append(
                f"{file.name} begins with all the bytes of {counted}, so those rows now count twice. "
                "Give only the new rows, or count everything again without --update."
            )
        if len(new) == len(given):
            return self.everything
        first = min(file.name for file in set(given) - set(new))
        self.notes.append(f"Already counted, and so not added again: {len(given) - len(new):,} files, such as {first}.")
        paths = tuple(file.name for file in new if file.size or FORMATS[self.everything.format].file_is_row)
        options = dataclasses.replace(self._settings.input, input=paths, format=self.everything.format)
        return self._plan(options) if paths else None
