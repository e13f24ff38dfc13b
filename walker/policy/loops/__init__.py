"""
The built-in filters for variants and traps. `sampler` is the plugin, and docs/variants.rst explains its rules.

Losing a real page is worse than fetching a few hundred useless ones.
"""
