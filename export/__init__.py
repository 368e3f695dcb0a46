"""TFLite and SavedModel export."""

from .job import export_model

__all__ = ["export_model"]
