"""Calling plugins, so that one that fails, hangs or was written wrongly does the least harm."""
