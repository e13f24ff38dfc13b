"""Sphinx's settings for the manual. Neither the build nor the built pages use the network."""

import sys
from pathlib import Path

import walker

sys.path.insert(0, str(Path(__file__).with_name("_ext")))

project = "walker"
release = walker.__version__
extensions = ["sphinx.ext.autodoc", "commands", "interfaces", "members", "pagelinks"]
exclude_patterns = ["search.rst"]  # see searching.rst

# Docstrings write `Page` for a name, which becomes a link if the reference has it.
default_role = "py:obj"
highlight_language = "text"
smartquotes = False  # it would turn --option into a dash
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True

html_theme = "furo"
html_title = f"walker {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
