"""Beam transforms over Arrow batches or dict rows."""

from gramsift.transforms.beam.build import BuildVocabulary
from gramsift.transforms.beam.encode import EncodeText

__all__ = ["BuildVocabulary", "EncodeText"]
