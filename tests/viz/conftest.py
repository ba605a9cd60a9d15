import dataclasses

import numpy as np
import pytest

from baytree import coalescent, io
from baytree.coalescent.linkages import to_linkage
from baytree.coalescent.model.preparation import prepare


@pytest.fixture(scope="session")
def odd_labels():
    return [
        "</script><script>window.ran=1</script>",
        "<img src=x onerror=window.ran=1>",
        r"$\frac{$",
        "costs $5 or $6",
        "{{ 7*7 }} <!--",
        "_under & over",
    ]


@pytest.fixture(scope="session")
def odd_tree(odd_labels):
    import pandas as pd

    cells = {
        "name": odd_labels,
        "$x$ <b>": [1, 1.2, None, 8, 8.5, 9],
        "_kind": ["$a$", "$a$", "$a$", "<i>", "<i>", None],
    }
    return coalescent.fit(io.as_table(pd.DataFrame(cells), label="name"))


@pytest.fixture(scope="session")
def survey():
    """120 rows in 12 groups, with long names, gaps, an annotation and a support for each merge."""
    import pandas as pd

    rng, rows = np.random.default_rng(0), np.arange(120)
    frame = pd.DataFrame(rng.normal(size=(120, 3)), columns=["length", "width", "mass"])
    frame["length"] += 30 * (rows % 12)
    frame.loc[[7, 50], "mass"] = np.nan
    frame["site"] = np.take(["north", "south"], rows % 2)
    frame["diet"] = np.take(["fish", "krill", "squid"], rows % 3)
    frame["ring"] = np.take(["Zoë", "Yann"], rows % 12 // 6)
    frame["name"] = [f"Winter_survey_of_the_islands_n{row}_weighed_and_released" for row in rows]
    tree = coalescent.fit(io.as_table(frame, label="name"), weights={"ring": 0}, method="rate1")
    return dataclasses.replace(tree, support=np.resize([0.95, 0.7, 0.2], 119))


@pytest.fixture(scope="session")
def detections(tmp_path_factory):
    path = tmp_path_factory.mktemp("detections") / "wells.csv"
    path.write_text("well,lead,zinc\na,<0.5,>100\nb,<1,60\nc,2.5,<10\nd,,40\ne,4,40\n", "utf-8")
    return coalescent.fit(io.read_table(path), method="rate1")


@pytest.fixture(scope="session", params=["chain", "balanced"])
def large_tree(request):
    n = 20_000
    if request.param == "chain":
        children = np.column_stack([np.arange(1, n), [0, *range(n, 2 * n - 2)]])
    else:
        children = np.arange(2 * n - 2).reshape(-1, 2)
    problem = prepare(np.random.default_rng(0).normal(size=(n, 3)))
    return coalescent.Tree(problem, to_linkage(children, np.linspace(0.01, 2, n - 1)), "given")
