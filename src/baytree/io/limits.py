"""The largest inputs that are read, under their public names."""

from baytree.data.limits import *  # noqa: F403
