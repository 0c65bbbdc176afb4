"""The library that other pipelines import.

    Vocabulary                         a finished vocabulary; imports neither Beam nor TensorFlow
    InputError                         wrong settings or input, as a ValueError with a message for the user
    gramsift.transforms.beam           BuildVocabulary, EncodeText
    gramsift.transforms.tft            analyzers for a preprocessing_fn, and serving

`gramsift.transforms.core` is internal.
"""

from typing import TYPE_CHECKING, Any

from gramsift.transforms.core.errors import InputError

if TYPE_CHECKING:
    from gramsift.transforms.core.encode.vocabulary import Vocabulary

__all__ = ["InputError", "Vocabulary"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `gramsift --help` waits for neither Arrow nor Numba.
    if name == "Vocabulary":
        from gramsift.transforms.core.encode.vocabulary import Vocabulary

        return Vocabulary
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
