"""Moved to `walker.model.visit`."""

from walker.model.visit import MAX_REDIRECTS as MAX_REDIRECTS
