"""Pipeline options that are quick to ask."""

import weakref
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

# Not an attribute: a pipeline deep-copies its options, and the copy needs views of its own.
_VIEWS: weakref.WeakKeyDictionary[PipelineOptions, dict[type, Any]] = weakref.WeakKeyDictionary()


class CachedViews(PipelineOptions):
    """Beam asks for several views for each transform, and builds a new argument parser each time.

    A view reads and writes the values of the options that it came from, so one of each kind serves for ever.
    """

    def view_as(self, cls: type) -> Any:
        views = _VIEWS.setdefault(self, {})
        if cls not in views:
            views[cls] = super().view_as(cls)
        return views[cls]
