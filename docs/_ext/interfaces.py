"""
The ``autointerfaces`` directive: the zope interfaces that a module exports.

autodoc does not know them, and zope.interface drops their methods' annotations, so these are read from the source.
"""

import ast
import inspect
from collections.abc import Iterator
from importlib import import_module
from textwrap import indent

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from zope.interface.interface import InterfaceClass


class Interfaces(SphinxDirective):
    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        module = import_module(self.arguments[0])
        exported = [getattr(module, name) for name in module.__all__]
        return self.parse_text_to_nodes("\n\n".join(map(describeInterface, exported)))


def describeInterface(interface: InterfaceClass) -> str:
    source = ast.parse(inspect.getsource(import_module(interface.__module__)))
    definition = next(node for node in source.body if getattr(node, "name", None) == interface.__name__)
    bases = ", ".join(base.__name__ for base in interface.__bases__)
    body = "\n\n".join([ast.get_docstring(definition) or "", *describeMembers(interface, definition)])
    return directive("class", f"{interface.__name__}({bases})", body)


def describeMembers(interface: InterfaceClass, definition: ast.ClassDef) -> Iterator[str]:
    for node in definition.body:
        match node:
            case ast.FunctionDef(name, arguments, returns=returns):
                signature = f"{name}({ast.unparse(arguments)})" + (f" -> {ast.unparse(returns)}" if returns else "")
                yield directive("method", signature, ast.get_docstring(node) or "")
            case ast.AnnAssign(ast.Name(name), annotation):
                yield directive("attribute", f"{name}\n   :type: {ast.unparse(annotation)}", interface[name].getDoc())
            case ast.Assign([ast.Name(name)]):
                yield directive("attribute", name, interface[name].getDoc())


def directive(kind: str, signature: str, body: str) -> str:
    return f".. py:{kind}:: {signature}\n\n{indent(body, '   ')}"


def setup(app: Sphinx) -> None:
    app.add_directive("autointerfaces", Interfaces)
