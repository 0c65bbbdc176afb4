"""Our readers and our graph, for TFX and TFT.

NgramTransform    a TFX component, from files or `Examples` to encoded `Examples`. It needs TFX
BatchTFXIO        a source of large batches for TFT. It needs only the `tf` extra
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from gramsift.transforms.core.errors import InputError, require_extra

if TYPE_CHECKING:
    from gramsift.pipeline.tfx.component import NgramTransform
    from gramsift.pipeline.tfx.source import BatchTFXIO

__all__ = ["BatchTFXIO", "NgramTransform"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("tfx_bsl", "tf", name)
    if name == "NgramTransform" and importlib.util.find_spec("tfx") is None:
        raise InputError("NgramTransform needs TFX. Run: pip install 'tfx==1.21.*'")
    return getattr(importlib.import_module(f"{__name__}.{'source' if name == 'BatchTFXIO' else 'component'}"), name)
