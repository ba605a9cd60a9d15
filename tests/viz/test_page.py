"""The report, in a real browser."""

import csv
import io
import re
import shutil
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import baytree
from baytree import coalescent, context, viz
from baytree.viz.text.phrases import percent

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
SONG = "aab" * 100


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if (path := next(found, None)) is None:
        pytest.skip("no Chromium was found")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_report(browser, tmp_path):
    pages, errors, requests = [], [], []

    def show(result, device=None, **options):
        viz.report(result, path := tmp_path / "report.html", **options)
        pages.append(page := browser.new_page(offline=True, **device or {}))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert errors == []
    assert len(requests) == len(pages)


def labels(page):
    return page.locator("#sheet .label").all_text_contents()


def selected(page):
    return page.locator('[aria-selected="true"]')


def title(page):
    return page.text_content("#details h3")


def facts(page):
    names, values = (page.locator(f"#details {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(names, values, strict=True))


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def saved_rows(page, button):
    return list(csv.reader(io.StringIO(saved(page, button).decode("utf-8-sig"), newline="")))


def printed(page):
    from pypdf import PdfReader

    return [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages]


def is_within(inner, outer):
    return all(
        outer[start] - 1 <= inner[start]
        and inner[start] + inner[size] <= outer[start] + outer[size] + 1
        for start, size in [("x", "width"), ("y", "height")]
    )


def test_a_context_tree_folds_and_tells_its_laws(open_report):
    page = open_report(context.fit(SONG, depth=4))
    assert "2 symbols" in page.inner_text("#finding")
    assert re.search(r"depth( limit)? 4", page.inner_text("body"))
    assert labels(page) == ["...aa", "...ba", "...b"]
    page.locator(".band").first.hover()
    assert title(page) == "after ...aa"
    assert facts(page) == {"then a": "0.5%", "then b": "99.5%", "seen": "100 times"}
    page.locator('[aria-label="+ ...a"] .reach').click()
    assert labels(page) == ["+ ...a", "...b"]
    page.keyboard.press("Enter")
    assert labels(page) == ["...aa", "...ba", "...b"]


@pytest.mark.compiled
def test_any_history_lands_on_the_context_that_applies(open_report):
    rng = np.random.default_rng(0)
    words = [" the", " that", " hat", " tea", " eat", " heat"]
    posterior = context.fit("".join(rng.choice(words, 3000)), depth=4)
    page, leaves = open_report(posterior), posterior.map_tree.leaves
    assert max(map(len, leaves)) >= 3

    def applies(history):
        [leaf] = [leaf for leaf in leaves if history.endswith("".join(leaf[::-1]))]
        return "after ..." + "".join(leaf[::-1]).replace(" ", "␣")

    text = "".join(rng.choice(words, 5))
    for stop in range(4, len(text)):
        page.fill("#search", text[:stop])
        assert title(page) == applies(text[:stop])
    for typed in [" hea", "␣hea", "after ...␣hea", " HEA", "zz hea"]:
        page.fill("#search", "t")
        assert "earlier matters too" in page.inner_text("#matches")
        page.fill("#search", typed)
        assert title(page) == applies(" hea")
    page.fill("#search", "thz")
    assert page.inner_text("#matches") == "“z” is not one of the symbols."


@pytest.mark.compiled
def test_with_back_off_a_history_lands_on_its_longest_context(open_report):
    posterior = context.fit(" the cat and then the thin bath" * 20, backoff=True)
    page = open_report(posterior)
    page.fill("#search", " th")
    assert title(page) == "after ...␣th"
    assert facts(page)["then e"] == percent(3 / 4)
    page.fill("#search", "c th")
    assert page.inner_text("#matches").endswith("in this page for it is “...␣th”.")


def test_letters_need_no_spaces_when_ends_are_modelled(open_report):
    page = open_report(context.fit(sequences=["aabaab", "aab"] * 30, ends=True, backoff=False))
    page.fill("#search", "aba⁷")
    assert re.search(r"a ?a$", title(page))


def test_a_history_of_words_may_be_typed_in_any_usual_way(open_report):
    steps = ["log in", "view", "view", "pay", "log in", "pay"] * 60
    page = open_report(context.fit(steps, depth=3, backoff=False))
    for typed in ["pay log in view", "log in, view", "Log in > View ", "log␣in view"]:
        page.fill("#search", typed)
        assert title(page) == "after ... log␣in view"
    page.fill("#search", "vie")
    assert title(page) == "after ... view"


@pytest.mark.compiled
def test_splits_on_other_streams_are_named_and_found(open_report):
    x = np.random.default_rng(0).integers(2, size=600)
    y = np.where(np.roll(x, 3), np.arange(600) % 2, 2)
    page = open_report(context.fit(y, given={"<x>": x}, period=2))
    assert {"<x>, 3 back", "phase"} <= set(page.locator("#head text").all_text_contents())
    page.fill("#search", "phase=1 & <x>[-3]=1")
    assert page.inner_text("#matches") == "1 of 1"
    assert (facts(page)["<x>, 3 back"], facts(page)["phase"]) == ("1", "1")
    assert float(facts(page)["then 1"].strip(">%")) > 95


def test_the_keyboard_reaches_every_node_and_its_details(open_report, survey):
    page = open_report(survey, k=3)
    page.focus("#open-all")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "view"
    page.keyboard.press("Home")
    for row in survey.leaf_order[:24]:
        assert title(page) == survey.labels[row]
        page.keyboard.press("ArrowDown")
    assert is_within(selected(page).bounding_box(), page.locator("#view").bounding_box())
    page.keyboard.press("End")
    node = survey.leaf_order[-1]
    assert float(facts(page)["length"]) == survey.table.numeric[node, 0]
    for merge, pair in enumerate(survey.children):
        if node in pair:
            page.keyboard.press("ArrowLeft")
            node = 120 + merge
            assert title(page) == f"{survey.linkage[merge, 3]:.0f} rows"
            assert float(facts(page)["height"]) == pytest.approx(survey.heights[merge], rel=1e-3)
    page.keyboard.press("Space")
    assert labels(page) == ["120 rows"]
    page.keyboard.press("ArrowRight")
    assert len(labels(page)) > 1


def test_on_a_phone_all_is_on_the_screen_and_answers_to_touch(open_report, survey):
    page, screen = open_report(survey, PHONE, k=3), {"x": 0, "y": 0, **PHONE["viewport"]}
    assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]
    page.locator(".band").nth(1).tap(position={"x": 100, "y": 10})
    assert title(page) == labels(page)[1]
    before = labels(page)
    selected(page).locator(".reach").tap()
    assert labels(page) != before
    page.get_by_role("button", name="Fold", exact=True).tap()
    assert labels(page) == before
    page.fill("#search", "n11")
    for _ in range(11):
        hit = selected(page).locator(".label")
        assert "n11" in hit.text_content()
        assert is_within(hit.bounding_box(), page.locator("#view").bounding_box())
        assert is_within(hit.bounding_box(), screen)
        page.tap("#next")
    assert page.inner_text("#matches") == "1 of 11"


def test_details_do_not_go_stale_on_scrolling(open_report, survey):
    page = open_report(survey, k=3)
    page.click("#open-all")
    page.locator(".band").nth(2).hover()
    assert title(page) == survey.labels[survey.leaf_order[2]]
    page.mouse.wheel(0, 900)
    page.get_by_role("heading", name="120 rows", exact=True).wait_for()


def test_columns_that_are_left_out_are_counted(open_report, monkeypatch):
    monkeypatch.setattr("baytree.viz.page.coalescent._MOST_CELLS", 12 * 60)
    cells = np.random.default_rng(0).normal(size=(12, 70))
    cells[:6, 69] += 50
    cells[3, 0] = np.nan
    page = open_report(coalescent.fit(cells, method="rate1", weights={69: 500}), k=2)
    assert "leaves out 10 columns: 0, " in page.inner_text("#details")
    assert re.search(r"\d+ of 70 columns", page.text_content("#key"))
    page.get_by_role("button", name="Find missing (1)").click()
    assert (title(page), facts(page)["missing cells"]) == ("3", "1")
    assert "69" in facts(page)
    assert "0" not in facts(page)


def test_missing_cells_and_categories_are_found(open_report, survey):
    page, found = open_report(survey, k=3), set()
    page.get_by_role("button", name="Find missing (2)").click()
    for _ in range(2):
        found.add(title(page))
        assert facts(page)["mass"] == "missing"
        assert selected(page).locator(".missing").count() == 1
        page.click("#next")
    assert found == {survey.labels[7], survey.labels[50]}
    page.fill("#search", "zoe")
    assert page.inner_text("#matches") == "1 of 60 (ring is Zoë)"
    assert facts(page)["ring (not in the fit)"] == "Zoë"


def test_the_key_gives_each_colour_and_line_one_meaning(open_report, survey):
    page = open_report(survey, k=12, stability=np.linspace(0.4, 0.95, 12))
    fills = page.eval_on_selector_all("#key rect", "all => all.map(r => r.getAttribute('fill'))")
    assert len(set(fills)) == len(fills) == 12 + (2 + 3 + 2) + 2
    size = np.count_nonzero(survey.cut(12) == 1)
    assert re.search(f"cluster 1: {size} rows?, stability 0.45", page.text_content("#key"))
    assert "height" in page.text_content("#head .axis")
    page.click("#open-all")
    picture = ET.fromstring(saved(page, page.locator("#save-svg")))
    looks = [
        (path.get("stroke-width"), path.get("stroke-dasharray"))
        for path in picture.findall(".//*[@class='branch']")
    ]
    # Each of the key's three lines, and as many branches as have that support.
    assert [looks[:-3].count(look) for look in looks[-3:]] == [40, 39, 39]


def test_printing_keeps_every_row_and_fits_the_paper(open_report, survey):
    page = open_report(survey, k=3)
    lists = "".join(printed(page)).partition("The clusters")[2]
    assert all(label in "".join(lists.split()) for label in survey.labels)
    page.click("#open-all")
    sheets = "\f".join(printed(page)).partition("The clusters")[0].split("\f")
    assert list(map(int, re.findall(r"[…_]n(\d+)", "".join(sheets)))) == survey.leaf_order.tolist()
    assert sum("height" in sheet for sheet in sheets) >= 3
    assert "Open all" not in "".join(sheets)


@pytest.mark.compiled
def test_printing_from_a_phone_keeps_the_bars_whole(open_report):
    rng = np.random.default_rng(0)
    posterior = context.fit("".join(rng.choice(["ACGTT", "CCGGA", "GAT", "TACG"], 4000)), depth=6)
    page = open_report(posterior, PHONE)
    page.tap("#open-all")
    text = "".join(printed(page))
    seen = [node.context for node in posterior.map_tree.walk() if node.is_leaf]
    assert len(seen) > 20
    assert all("..." + "".join(leaf[::-1]) in text for leaf in seen)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    bars, paper = page.locator("#paper .bars").all(), page.locator("#paper").bounding_box()
    assert len(bars) == len(seen)
    assert all(is_within(bar.bounding_box(), paper) for bar in bars)
    assert paper["x"] + paper["width"] <= PHONE["viewport"]["width"]


def test_a_cluster_and_a_picture_can_be_taken_out(open_report, survey):
    page, members = open_report(survey, k=3), np.flatnonzero(survey.cut(3) == 1)
    header, *rows = saved_rows(page, page.locator('[data-cluster="1"]').get_by_text("Save rows"))
    assert header == ["name", "cluster", "ring", "length", "width", "mass", "site", "diet"]
    assert [row[:2] for row in rows] == [[survey.labels[row], "1"] for row in members]
    numbers = [[float(cell or "nan") for cell in row[3:6]] for row in rows]
    np.testing.assert_array_equal(numbers, survey.table.numeric[members])
    page.locator('[data-cluster="1"]').get_by_text("Show").click()
    assert (title(page), facts(page)["cluster"]) == (f"{len(members)} rows", "1")
    assert f"these rows is {facts(page)['support']}" in page.inner_text("#clusters > :nth-child(2)")

    from matplotlib.image import imread

    image = imread(io.BytesIO(saved(page, page.locator("#save-png"))))
    assert (np.abs(image[..., :3] * 255 - [0xE6, 0x9F, 0]) < 1).all(axis=2).sum() > 500


def test_with_scripts_off_the_tree_and_the_clusters_are_text(open_report, survey):
    page = open_report(context.fit(SONG, depth=4), {"java_script_enabled": False})
    assert re.search(r"\.\.\.aa\s+100", page.inner_text("#outline"))
    page = open_report(survey, PHONE | {"java_script_enabled": False}, k=3)
    assert "120 rows" in page.inner_text("#outline")
    assert page.locator("button:visible, input:visible").count() == 0
    page.locator("summary").first.tap()
    assert survey.labels[0] in page.inner_text("#clusters")


def test_labels_stay_text(open_report, odd_tree, odd_labels):
    page = open_report(odd_tree, title=odd_labels[0], k=2)
    assert labels(page) == [odd_labels[row] for row in odd_tree.leaf_order]
    assert page.title() == f"Clustering: {odd_labels[0]}"
    page.fill("#search", odd_labels[1])
    assert facts(page)["$x$ <b>"] == "1.2"
    picture = ET.fromstring(saved(page, page.locator("#save-svg")))
    assert set(odd_labels) <= set(picture.itertext())
    tags = {element.tag.split("}")[1] for element in picture.iter()}
    assert tags == {"svg", "g", "path", "rect", "circle", "text"}
    assert page.evaluate("window.ran") is None
    assert page.locator("img, b, i:not(.swatch)").count() == 0


def test_a_saved_table_holds_no_formula(open_report, tmp_path):
    names = ["=1+1", " @SUM(A1)", "+x", "-5", "-", 'a,"b"\nc', "\tq", "\u202e北京\uffff\x01"]
    cells = [[name, float(at)] for at, name in enumerate(names)]
    tree = coalescent.fit(baytree.io.as_table(cells, label=0), method="rate1")
    page = open_report(tree, k=2)
    baytree.io.write_clusters(path := tmp_path / "clusters.csv", tree.table, tree.cut(2))
    with path.open(encoding="utf-8", newline="") as file:
        expected = list(csv.reader(file))
    assert [row[:2] for row in saved_rows(page, page.get_by_text("CSV", exact=True))] == expected
    assert expected[1][0] == "'=1+1"
    ET.fromstring(saved(page, page.locator("#save-svg")))


@pytest.mark.compiled
def test_a_tree_may_have_more_nodes_than_a_byte_counts_but_not_more_forks(open_report):
    page = open_report(coalescent.fit(np.random.default_rng(0).normal(size=(65, 2))))
    assert title(page) == "65 rows"
    page = open_report(context.fit(list(range(200)) * 30, depth=1, backoff=False))
    page.fill("#search", "7 190")
    assert title(page) == "after ... 190"
    assert "then 191" in facts(page)


def test_a_cell_beyond_a_limit_keeps_it(open_report, detections):
    page = open_report(detections, k=1)
    assert facts(page)["lead"] == "mean <2; 1\xa0missing; 2\xa0beyond a limit"
    assert facts(page)["zinc"].startswith("mean about 50;")
    page.fill("#search", "a")
    assert (facts(page)["lead"], facts(page)["zinc"]) == ("<0.5", ">100")
    assert selected(page).locator(".missing").all_text_contents() == ["<", ">"]
    _, *rows = saved_rows(page, page.get_by_text("CSV", exact=True))
    assert [row[2] for row in rows] == ["<0.5", "<1", "2.5", "", "4"]
    assert [row[3] for row in rows] == [">100", "60", "<10", "40", "40"]


@pytest.mark.compiled
def test_firm_and_weak_clusters_differ_unasked(open_report):
    cells = np.random.default_rng(0).normal(size=(90, 5))
    cells[:10] += 20
    page = open_report(tree := coalescent.fit(cells), k=3)
    firm, *weak = tree.stability(3)
    assert firm > 0.75 > max(weak)
    assert f"cluster 0: 10 rows, stability {firm:.2f}" in page.text_content("#key")
    assert "clusters 1, 2 may not recur" in page.inner_text("#finding")
    picture = ET.fromstring(saved(page, page.locator("#save-svg")))
    assert (
        len(picture.findall(".//*[@class='branch'][@stroke-dasharray]")) == 2 + 2
    )  # With the key.


def test_twenty_thousand_leaves(open_report, large_tree):
    page = open_report(large_tree, k=3)
    assert "12345" not in labels(page)
    page.fill("#search", "12345")
    assert page.inner_text("#matches") == "1 of 1"
    assert selected(page).locator(".label").text_content() == "12345"
    page.fill("#search", "1999")
    assert title(page) == "1999"
    page.press("#search", "Enter")
    assert page.inner_text("#matches") == "2 of 12"
    page.click("#open-all")
    page.evaluate("view.scrollTop = view.scrollHeight")
    page.locator("#sheet").get_by_text(str(large_tree.leaf_order[-1]), exact=True).wait_for()
    assert page.locator("#sheet *").count() < 2000
    picture = ET.fromstring(saved(page, page.locator("#save-svg")))
    assert "Folded to 500 of the 20,000 open lines" in picture.itertext()
    names = [label[0].text for label in picture.findall(".//*[@class='label']")]
    sizes = [int(name[:-5].replace(",", "")) if "rows" in name else 1 for name in names]
    assert sum(sizes) == 20_000
