"""A `Vocabulary` that version 0.1 pickled looks for its class here."""

from gramsift.transforms.core.encode.vocabulary import Vocabulary

__all__ = ["Vocabulary"]
