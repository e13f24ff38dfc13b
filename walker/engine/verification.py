"""Moved to `walker.engine.plugins.verification`."""

from walker.engine.plugins.verification import verifyPart as verifyPart
from walker.engine.plugins.verification import verifyPlugin as verifyPlugin
