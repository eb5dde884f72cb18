import csv
import os
import shutil
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import canonode as cn
from canonode.report.page import write_report

HOSTILE = [
    "</script><script>document.title='taken'</script>",
    "<img src=x onerror=\"document.title='taken'\">",
    "<!--<script>",
    "{{ 7 * 7 }} &amp; \\u003c ' \u2028 😀",
    "__proto__",
    "w" * 300,
]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
BLUE, ORANGE = [0, 114, 178], [230, 159, 0]


class Made(NamedTuple):
    url: str
    ids: list[str]
    names: list[str]
    labels: list[str]
    cosines: np.ndarray


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None
    )
    if program is None:
        if os.environ.get("CANONODE_REQUIRE_ALL_TESTS"):
            pytest.fail("No chromium on PATH.")
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def made(browser, planted, tmp_path_factory):
    """A report in which ids, names, labels, a header and a file's name are all hostile."""
    folder, edges = tmp_path_factory.mktemp("hostile"), planted(80).adjacency.tocoo()
    ids = [*HOSTILE, *(f"node-{number}" for number in range(len(HOSTILE), 80))]
    names = [*(f"Café {first}{second}" for first in "abcdefgh" for second in "klmnopqrst")][:-3] + HOSTILE[:3]
    rows = [(ids[n], names[n], n % 4 + n / 100, HOSTILE[min(n % 4, 2)]) for n in range(80)]
    tables = {
        "edges.csv": [
            ("source", "target"),
            *((ids[a], ids[b]) for a, b in zip(edges.row, edges.col, strict=True)),
        ],
        "<img src=x>.csv": [("id", "name", HOSTILE[1], "kind"), *rows],
    }
    for name, table in tables.items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)
    graph = cn.read_graph(*(folder / name for name in tables), label="kind")
    model = cn.GraphCCA(n_components=8, random_state=0).fit(graph)
    write_report(folder / "report.html", model, graph)
    return Made(
        (folder / "report.html").as_uri(),
        graph.ids.tolist(),
        graph.columns["name"].to_pylist(),
        graph.classes[graph.labels].tolist(),
        cosine_similarity(model.transform(graph)),
    )


@contextmanager
def visit(browser, url, **options):
    """Opens a page, which must cause no error, no complaint by its policy and no request."""
    with browser.new_context(**{"viewport": {"width": 1300, "height": 1200}} | options) as context:
        page, events = context.new_page(), []
        page.set_default_timeout(20_000)
        page.on("pageerror", events.append)
        page.on("console", lambda message: message.type == "error" and events.append(message))
        page.on("request", lambda request: events.append(request.url))
        page.goto(url)
        yield page
        assert events == [url]
        assert page.title().startswith("Canonode report")


@pytest.fixture
def page(browser, made):
    with visit(browser, made.url) as page:
        yield page


def spot(page, node):
    """Where a node is in the window, once the map is drawn."""
    return np.array(
        page.evaluate(
            """async (node) => {
                for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
                const box = byId("dots").getBoundingClientRect();
                return [box.left + screenX(node), box.top + screenY(node)];
            }""",
            node,
        )
    )


def colour(page, node):
    spot(page, node)
    script = (
        '(node) => [...byId("dots").getContext("2d").getImageData(screenX(node), screenY(node), 1, 1).data]'
    )
    return pytest.approx(page.evaluate(script, node)[:3], abs=4)


def loneliest(page, made, label):
    """The node of a label that other dots are least likely to cover."""
    places = np.reshape(page.evaluate("[...nodes.places]"), (-1, 2))
    gaps = np.sort(np.linalg.norm(places[:, None] - places, axis=2))[:, 1]
    return int(np.argmax(gaps * (np.array(made.labels) == label)))


def test_hovering_names_a_node_and_clicking_lists_its_true_neighbours(page, made):
    node = loneliest(page, made, HOSTILE[0])
    page.mouse.move(*spot(page, node))
    assert page.text_content("#tip .name") == made.names[node]
    assert f"Id: {made.ids[node]} · Label: {HOSTILE[0]}" in page.text_content("#tip")
    page.mouse.click(*spot(page, node))
    nearest = np.argsort(-made.cosines[node])[1:11]
    assert page.locator("#neighbours .what").all_text_contents() == [made.names[other] for other in nearest]
    page.click("#neighbours button")
    assert page.text_content("#about .name") == made.names[nearest[0]]
    page.click("#close")
    assert page.is_hidden("#node")


def test_the_map_zooms_about_the_pointer_and_pans(page, made):
    node = loneliest(page, made, HOSTILE[2])
    other = int(np.argmin(made.cosines[node]))
    start, far = spot(page, node), spot(page, other)
    page.mouse.click(*start)
    page.mouse.wheel(0, -120)
    page.wait_for_selector(".zoomed")
    np.testing.assert_allclose(spot(page, node), start, atol=1)
    assert np.linalg.norm(spot(page, other) - start) > 1.3 * np.linalg.norm(far - start)
    page.mouse.down()
    page.mouse.move(*(start + np.array([15, -10])))
    page.mouse.up()
    np.testing.assert_allclose(spot(page, node) - start, [15, -10], atol=1.5)
    assert colour(page, node) == BLUE
    page.click("#zoom-reset")
    np.testing.assert_allclose(spot(page, other), far)
    page.keyboard.press("ArrowLeft")
    np.testing.assert_allclose(spot(page, other) - far, [60, 0])


def test_colours_follow_the_legend(page, made):
    commonest, other = loneliest(page, made, HOSTILE[2]), loneliest(page, made, HOSTILE[0])
    assert page.locator("#legend .entry").all_text_contents() == [
        f"{HOSTILE[2]}40",
        f"{HOSTILE[0]}20",
        f"{HOSTILE[1]}20",
    ]
    assert (colour(page, commonest), colour(page, other)) == (BLUE, ORANGE)
    page.click("#legend button")
    assert (colour(page, commonest), colour(page, other)) == (BLUE, [230, 233, 238])
    page.click("#colourings >> text=Cluster")
    assert page.text_content("#legend .what").startswith("1 · around ")
    page.click("#colourings >> text=Links")
    assert "median" in page.text_content("#legend")
    assert colour(page, commonest) != BLUE


def test_search_takes_ids_and_names_and_offers_the_closest(page, made):
    for typed, found in (("node-7", "node-7"), ("CAFE BK", "node-10")):
        page.fill("#search", typed)
        page.press("#search", "Enter")
        assert f"Id: {found} ·" in page.text_content("#about")
    page.fill("#search", "nose-42")
    assert page.text_content("#matches p") == "No node matches. The closest:"
    page.press("#search", "ArrowDown")
    page.keyboard.press("Enter")
    assert "Id: node-42 ·" in page.text_content("#about")


def test_hostile_text_stays_text(page):
    for text in HOSTILE:
        page.fill("#search", text)
        page.press("#search", "Enter")
        assert f"Id: {text} ·" in page.text_content("#about")
    assert HOSTILE[1] in page.locator("#read td").all_text_contents()
    assert "<img src=x>.csv" in page.text_content("#read")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, made):
    with browser.new_page() as page:
        page.goto(made.url)
        page.evaluate("document.body.append(element('script', '', 'document.title = 1'))")
        assert page.title() != "1"
        assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"


def test_a_phone_can_tap_and_pinch_and_nothing_overflows(browser, made):
    phone = {"viewport": {"width": 390, "height": 840}, "has_touch": True}
    with visit(browser, made.url, **phone) as page:
        page.locator("#stage").scroll_into_view_if_needed()
        node = loneliest(page, made, HOSTILE[1])
        page.touchscreen.tap(*spot(page, node))
        assert page.text_content("#about .name") == made.names[node]
        fingers, y = page.context.new_cdp_session(page), page.locator("#stage").bounding_box()["y"] + 200
        for kind, reach in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90), ("touchEnd", 0)):
            points = [{"x": 195 + sign * reach, "y": y} for sign in (-1, 1) if reach]
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        assert page.evaluate("view.zoom") == pytest.approx(3, rel=0.05)
        page.fill("#search", "www")
        page.press("#search", "Enter")
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_huge_integer_ids_are_not_rounded(browser, tmp_path):
    ids = np.arange(8, dtype=np.uint64) + np.uint64(2**64 - 9)
    graph = cn.Graph.from_arrays(np.eye(8, k=1), ids=ids)
    write_report(tmp_path / "report.html", cn.GraphCCA(random_state=0).fit(graph), graph)
    with visit(browser, (tmp_path / "report.html").as_uri()) as page:
        page.fill("#search", "18446744073709551610")
        page.press("#search", "Enter")
        assert sorted(page.locator("#about .name, #neighbours .what").all_text_contents()) == list(
            map(str, ids)
        )
        assert page.text_content("#about .name") == "18446744073709551610"
