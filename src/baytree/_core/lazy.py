"""Public names that are imported on first use, so that a program pays only for what it calls."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, public: Sequence[str], /, **homes: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Build a package's `__getattr__` and `__dir__`.

    `homes` maps a name to the submodule that defines it, or to "..sibling.module". Any other public
    name is a submodule.
    No submodule may share a name with a function or class: importing it would hide that name.
    """

    def get(name: str) -> Any:
        if name in homes:
            value = getattr(import_module(f".{homes[name].removeprefix('.')}", package), name)
        elif name in public:
            value = import_module(f"{package}.{name}")
        else:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(sys.modules[package], name, value)
        return value

    return get, lambda: sorted(public)
