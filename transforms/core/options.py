"""A `Vocabulary` that version 0.1 pickled looks for the classes of its settings here."""

from gramsift.transforms.core.settings.features import Feature, RowOptions, TextOptions

__all__ = ["Feature", "RowOptions", "TextOptions"]
