"""Figures and reports are registered by type, in a module for each of baytree's parts."""

from importlib import import_module
from importlib.util import find_spec


def load_handlers(package: str, result: object) -> None:
    """Import the module of `package` for the part that made `result`, and no other part's."""
    for kind in type(result).__mro__:
        match kind.__module__.split("."):
            case ["baytree", part, *_] if find_spec(module := f"{package}.{part}"):
                import_module(module)
