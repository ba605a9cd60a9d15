import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baytree import context
from baytree.viz.text import cluster_summary, context_summary, prediction_summary
from baytree.viz.text.context_outline import differences, outline
from baytree.viz.text.phrases import chance, context_name, estimate, percent
from baytree.viz.text.summary import Listing, branch_lines


@pytest.mark.parametrize(
    ("probability", "text"),
    [(0, "<0.1%"), (0.0123, "1.2%"), (0.5, "50%"), (0.996, "99.6%"), (0.99999, ">99.9%")],
)
def test_percent_never_claims_certainty(probability, text):
    assert percent(probability) == text


def test_chances_below_the_smallest_float():
    assert chance(-1000 * math.log(10) + math.log(2.5)) == "2.5e-1000"
    assert chance(math.log(9.99e-9)) == "1.0e-8"


def test_an_interval_keeps_its_digits_at_any_offset():
    assert estimate(1013.2512, 1013.1, 1013.4049) == ["1,013.251", "1,013.1 to 1,013.405"]
    assert estimate(3817.2, 3127.1, 4508.9) == ["3,817", "3,127 to 4,509"]
    assert estimate(math.nan, math.nan, math.nan) == ["unknown", ""]


def test_context_names():
    assert context_name((0,) * 44 + (1,), (0, 1)) == "...10⁴⁴"
    assert context_name((1, 1), tuple(range(12))) == "... 1 1"
    assert context_name(("run", "rest"), ("rest", "run")) == "... rest run"
    assert context_name((" ", "\n"), (" ", "\n")) == "...\\n␣"
    one, other = (context_name("ab" * 50 + oldest, "abc") for oldest in "ac")
    assert one != other
    assert (len(one), one[-4:]) == (48, "baba")


def test_contexts_of_long_names_stay_apart():
    events = [f"Application_was_{when}_submitted_for_review" for when in ("first", "again", "late")]
    names = [context_name(each, events) for each in product(events, repeat=4)]
    assert len(set(names)) == 81
    assert max(map(len, names)) <= 48
    posterior = context.fit(events * 9, backoff=True)
    [laws] = prediction_summary.next_symbol(posterior, posterior.predict()).listings
    assert len({name for name, _ in laws.rows}) == 3


def test_branch_lines():
    assert branch_lines([-1, 0, 1, 1, 0]) == ["", "├ ", "│ ├ ", "│ └ ", "└ "]


def test_columns_align_around_wide_characters():
    lines = Listing("T", ["a", "n"], "<>", [["鳥鳥", "1"], ["b", "22"]]).lines()
    assert lines == ["T", "  a      n", "  鳥鳥   1", "  b     22"]


@given(st.text("abc", min_size=1, max_size=60), st.integers(1, 30), st.integers(0, 9))
def test_an_outline_is_the_top_of_its_tree(text, most, seed):
    posterior = context.fit(text, depth=3, beta=0.3, alphabet="abc")
    tree = posterior.tree(posterior.sample(1, rng=seed)[0].leaves)
    rows = outline(tree, most)
    laws = dict(zip(tree.leaves, tree.probabilities.tolist(), strict=True))
    assert sum(row.context is not None for row in rows) == min(most, len(list(tree.walk())))
    for at, row in enumerate(rows):
        assert (row.kind == "leaf") == (row.context in laws)
        assert (row.kind == "split") == any(other.parent == at for other in rows)
        if row.context:
            assert rows[row.parent].context == row.context[:-1]
        if row.kind == "leaf":
            assert list(row.law.values()) == pytest.approx(laws[row.context])


def test_differences():
    posterior = context.fit("aab" * 20, depth=3)
    trees = [posterior.tree(leaves) for leaves in (["aa", "ab", "b"], ["a", "ba", "bb"])]
    assert differences(trees) == ["splits ...b; prunes ...a"]


def test_rows_name_the_stream_that_each_split_asks_about():
    posterior = context.fit("aabb" * 9, given={"x": "pq" * 18}, period=2, depth=1, beta=0.5)
    leaves = [(0,), (1, "a"), (1, "b", "p"), (1, "b", "q")]
    rows = outline(posterior.tree(leaves), 99)
    assert [row.name for row in rows if row.kind == "leaf"] == [
        "phase=0",
        "phase=1 & ...a",
        "phase=1 & x[-1]=p & ...b",
    ]
    assert [row.answer or row.name for row in rows[-3:]] == ["...b", "x[-1]=p", "x[-1]=q (unseen)"]


def test_long_symbols_keep_what_tells_them_apart():
    alphabet = [f"Check confirmation of {what} by the office" for what in ("receipt", "payment")]
    names = [context_name([symbol], alphabet) for symbol in alphabet]
    assert ("receipt" in names[0], "payment" in names[1]) == (True, True)


def test_a_large_alphabet_lists_the_likeliest_symbols():
    tree = context.fit(np.tile(np.arange(300), 200), depth=1, concentration=0.5).map_tree
    lines = context_summary.tree_listing(tree).lines()
    assert lines[3].split()[:6] == ["├", "...", "0", "200", "1", "57%"]
    assert lines[-1].strip() == "└ (288 others)"


def test_a_large_dendrogram_folds_and_loses_no_row(large_tree):
    listing = cluster_summary.tree_listing(large_tree, 2)
    names = [row[0].lstrip("│├└… ") for row in listing.rows]
    ends = [name for name in names if not name.endswith("rows")]
    assert sum(int(n.split()[0].replace(",", "")) if "rows" in n else 1 for n in ends) == 20_000
    assert len(names) < 60
