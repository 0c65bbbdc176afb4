"""Beam transforms over Arrow batches or dict rows."""

from gramsift.transforms.beam.build_vocabulary import BuildVocabulary
from gramsift.transforms.beam.encode_text import EncodeText

__all__ = ["BuildVocabulary", "EncodeText"]
