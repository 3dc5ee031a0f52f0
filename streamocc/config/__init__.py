"""Frozen, validated settings."""

from streamocc.config.loading import load_settings
from streamocc.config.settings import Settings

__all__ = ["Settings", "load_settings"]
