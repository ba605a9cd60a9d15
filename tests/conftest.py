import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    if "BAYTREE_REFERENCE_DIR" not in os.environ:
        pytest.skip("BAYTREE_REFERENCE_DIR is not set")
    return Path(os.environ["BAYTREE_REFERENCE_DIR"])


@pytest.fixture(scope="session")
def data_dir(shared):
    return shared / "data"


@pytest.fixture(scope="session")
def reference(shared):
    return lambda name: json.loads(
        (shared / "reference" / f"{name}.json").read_text(encoding="utf-8")
    )
