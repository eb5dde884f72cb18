import csv
import os
import shutil
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import canonode as cn
from canonode.report import map_places, subject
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
    """The node of a label that other dots, and the buttons at the rim, are least likely to cover."""
    places = np.reshape(page.evaluate("[...nodes.places]"), (-1, 2))
    gaps = np.sort(np.linalg.norm(places[:, None] - places, axis=2))[:, 1]
    return int(np.argmax(gaps * (np.array(made.labels) == label) * (np.abs(places) < 0.8).all(1)))


def test_hovering_names_a_node_and_clicking_lists_its_true_neighbours(page, made):
    node = loneliest(page, made, HOSTILE[0])
    page.mouse.move(*spot(page, node))
    assert page.text_content("#tip .name") == made.names[node]
    assert f"Id: {made.ids[node]} · kind: {HOSTILE[0]}" in page.text_content("#tip")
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
    assert page.text_content("#legend .entry").startswith("0 · around ")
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


HEBREW = "ראשית " + "שם ארוך מאוד " * 12 + "סוף"
LONG_ID = "https://example.org/" + "p" * 400 + "/end"
LAPTOP, UPRIGHT, SIDEWAYS, SMALL_SIDEWAYS = (1366, 650), (390, 750), (844, 390), (667, 375)


def quick_report(path, graph, **limits):
    """Gives the vectors. The places are hardly laid out, since t-SNE would take most of the time."""
    model = cn.GraphCCA(n_components=8, random_state=0).fit(graph)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(map_places, "_LANDMARKS", 11)
        for name, limit in limits.items():
            patch.setattr(subject, name, limit)
        write_report(path, model, graph)
    return model.transform(graph)


@pytest.fixture(scope="module")
def shop(browser, tmp_path_factory):
    """An open report on 120 users and 45 items with a long tail, its graph and its vectors."""
    rng, items = np.random.default_rng(0), [*map(str, range(44)), LONG_ID]
    bought = [*items, *(items[int(45 * draw**3)] for draw in rng.random(435))]
    titles = [f"Lamp {'abcdefghi'[n % 9]}{'klmno'[n // 9]} of brass" for n in range(45)]
    titles[:2] = [HEBREW, "A story " + "that goes on " * 20 + "about a zebra"]
    users = ["Ann Lee"] * 70 + [f"Person {n}" for n in range(50)]
    graph = cn.read_graph(
        {"user": [str(n % 120) for n in range(480)], "item": bought},
        [
            {"user": list(map(str, range(120))), "name": users, "town": [f"t{n % 15}" for n in range(120)]},
            {"item": items, "title": titles},
        ],
        source="user",
        target="item",
        bipartite=True,
        label="town",
    )
    path = tmp_path_factory.mktemp("shop") / "report.html"
    vectors = quick_report(path, graph)
    with visit(browser, path.as_uri()) as page:
        yield page, graph, vectors


@pytest.fixture
def shop_page(shop):
    page = shop[0]
    page.evaluate("choose(null); colourBy(colourings[0]); moveTo(0, 0, 1); byId('matches').hidden = true")
    resize(page, LAPTOP)
    return page


def resize(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.evaluate("scrollTo(0, 0)")


def find(page, typed):
    page.fill("#search", typed)
    page.press("#search", "Enter")


def edges_of(page, selector):
    """Left, top, right and bottom in the window."""
    box = page.locator(selector).last.bounding_box()
    return np.array([box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]])


def lies_within(inner, outer):
    return bool(np.all(inner[:2] >= np.subtract(outer[:2], 1)) and np.all(inner[2:] <= np.add(outer[2:], 1)))


def focused(page):
    return page.evaluate("document.activeElement.id")


def test_the_first_screen_rates_each_use_gives_its_next_step_and_explains_the_terms(shop, shop_page):
    page, graph, _ = shop
    uses = cn.evaluation.check(graph, cn.GraphCCA(n_components=8, random_state=0)).uses
    assert page.locator(".rating").all_inner_texts()[:2] == [use.rating for use in uses[:2]]
    steps = [" ".join(step.split()) for step in page.locator(".step").all_inner_texts()]
    assert steps[:2] == [f"Next: {use.next_step}".replace("`.", "").replace("`", "") for use in uses[:2]]
    assert page.locator(".use h2").last.inner_text().startswith("Predicting the label, town")
    assert lies_within(edges_of(page, "#verdict"), [0, 0, *LAPTOP])
    page.click("#terms summary")
    terms = page.locator("#terms dt").all_inner_texts()
    assert {"AUC", "Cosine", "Hidden link", "Untrained encoder"} <= set(terms)
    assert set(page.locator(".step var").all_inner_texts()) <= set(
        page.locator("#terms var").all_inner_texts()
    )
    page.click("#terms summary")


def test_with_two_sides_the_nearest_and_the_clusters_are_those_of_the_commands(shop, shop_page):
    page, graph, vectors = shop
    listed = page.evaluate("data.ids.map((_, row) => neighboursOf(row).map(({ node }) => data.ids[node]))")
    similar = cn.similar(vectors, graph=graph)["neighbour"].to_pylist()
    assert [node for nearest in listed for node in nearest] == similar
    find(page, "Lamp ck")
    assert "Nearest on its side, item, as in canonode similar" in page.inner_text("#node")
    assert not any(
        name.startswith(("Ann", "Person")) for name in page.locator("#neighbours .what").all_inner_texts()
    )
    assert page.locator("#hubs .tag").all_text_contents()[:2] == ["item", "item"]
    shown = page.evaluate("[...colourings[1].codes].map((code) => Number(colourings[1].values[code]))")
    assert shown == cn.clusters(vectors, graph=graph)["cluster"].to_pylist()


def test_search_reaches_every_equal_name_and_shows_its_id(shop_page):
    page = shop_page
    page.fill("#search", "ann lee")
    assert page.text_content("#matches p") == "70 matches"
    page.click("#matches .more")
    assert sorted(page.locator("#matches .tag").all_text_contents()) == sorted(
        f"user id {n}" for n in range(70)
    )
    page.click("#matches >> text=user id 69")
    assert "Id: 69 · town: t9 ·" in page.text_content("#about")
    namesakes = page.locator("#neighbours button", has_text="Ann Lee")
    assert namesakes.locator(".tag").count() == namesakes.count() > 0


@pytest.mark.parametrize(
    ("typed", "name"),
    [("brass  CK lamp", "Lamp ck of brass"), ("zebra", "A story that"), ("7 person", "Person 7")],
)
def test_search_reads_whole_names_of_both_sides_in_any_order(shop_page, typed, name):
    find(shop_page, typed)
    assert shop_page.inner_text("#about .name").startswith(name)


@pytest.mark.parametrize("size", [LAPTOP, UPRIGHT, SIDEWAYS, SMALL_SIDEWAYS])
def test_what_a_search_finds_is_in_the_window_and_in_its_card(shop_page, size):
    page, window = shop_page, np.array([0, 0, *size])
    for typed in ("ann", LONG_ID):
        resize(page, size)
        page.fill("#search", typed)
        assert lies_within(edges_of(page, "#matches"), window)
        page.press("#search", "Enter")
        assert lies_within(edges_of(page, "#about"), window)
        if size[1] > 600:
            assert lies_within(edges_of(page, "#neighbours"), window)
        page.locator("#neighbours li").last.scroll_into_view_if_needed()
        assert lies_within(edges_of(page, "#neighbours li"), edges_of(page, "#explorer"))
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]


def test_on_a_phone_the_legend_stands_apart_under_the_name_of_its_column(shop_page):
    page = shop_page
    resize(page, UPRIGHT)
    find(page, "zebra")
    assert page.inner_text(".legend strong") == "Colours: town"
    assert (
        edges_of(page, "#neighbours")[3] < edges_of(page, ".legend strong")[1] < edges_of(page, "#legend")[1]
    )
    assert page.inner_text("#colourings button") == "town"
    assert page.inner_text("#label-scores h2") == "Predicting the label, town"


def test_tab_and_escape_close_things_and_the_focus_goes_back(shop_page):
    page = shop_page
    page.fill("#search", "ann")
    page.keyboard.press("Tab")
    assert (page.is_hidden("#matches"), focused(page)) == (True, "stage")
    find(page, "zebra")
    page.fill("#search", "lamp")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Escape")
    assert (page.is_hidden("#matches"), page.is_visible("#node"), focused(page)) == (True, True, "search")
    page.focus("#neighbours button")
    page.keyboard.press("Escape")
    assert (page.is_hidden("#node"), page.is_hidden("#matches"), focused(page)) == (True, True, "search")
    page.press("#hubs button >> nth=2", "Enter")
    page.press("#close", "Enter")
    assert page.evaluate("document.activeElement === byId('hubs').children[2]")


def test_a_double_click_takes_one_step_and_back_undoes_it(shop_page):
    page = shop_page
    find(page, "zebra")
    first, nearest = page.evaluate("[state.chosen, neighboursOf(state.chosen)[0].node]")
    page.dblclick("#neighbours button")
    assert page.evaluate("state.chosen") == nearest
    page.dblclick("#stage", position={"x": 4, "y": 4})
    assert page.evaluate("[state.chosen, view.zoom]") == [nearest, 2]
    for earlier in (first, None):
        page.go_back()
        page.wait_for_function("(node) => state.chosen === node", arg=earlier)
    page.go_forward()
    page.wait_for_selector("#about >> text=zebra")


def test_a_right_to_left_name_keeps_its_beginning(shop_page):
    page = shop_page
    shows_beginning = """(row) => {
        const range = new Range(), box = row.getBoundingClientRect();
        range.setStart(row.firstChild, 0);
        range.setEnd(row.firstChild, 5);
        const word = range.getBoundingClientRect();
        return row.scrollWidth > row.clientWidth && word.left >= box.left && word.right <= box.right + 1;
    }"""
    page.click("#colourings >> text=Cluster")
    page.fill("#search", "סוף")
    for part in ("#hubs", "#legend", "#matches"):
        assert page.locator(f"{part} .what", has_text="ראשית").evaluate(shows_beginning)


def test_a_grey_class_gets_a_colour_when_it_is_shown_alone(shop_page):
    page = shop_page
    node, swatch = (
        page.evaluate("state.colouring.codes.indexOf(14)"),
        page.locator("#legend button i").nth(14),
    )
    grey = swatch.evaluate("(swatch) => swatch.style.background")
    swatch.click()
    red, green, _ = colour(page, node).expected
    assert red - green > 100
    assert swatch.evaluate("(swatch) => swatch.style.background") != grey
    page.keyboard.press("Escape")
    assert swatch.evaluate("(swatch) => swatch.style.background") == grey


def test_a_sample_opens_no_other_node_for_a_missing_id_and_numbers_read_well(browser, planted, tmp_path):
    edges = planted(120).adjacency.tocoo()
    nodes = {
        "id": np.arange(120),
        "year": 1994 + np.arange(120) % 2 * 20,
        "share": np.arange(120) * 0.001 + 0.4,
    }
    graph = cn.read_graph({"source": edges.row, "target": edges.col}, nodes, label="share")
    quick_report(tmp_path / "report.html", graph, MOST_SHOWN=80)
    with visit(browser, (tmp_path / "report.html").as_uri()) as page:
        ids = page.evaluate("data.ids")
        find(page, next(str(n) for n in range(1, 12) if str(n) not in ids))
        assert page.is_hidden("#node")
        assert "No node in this sample has exactly that id" in page.inner_text("#matches")
        noisy = next(node for node in ids if len(str(nodes["share"][int(node)])) > 15)
        find(page, noisy)
        assert f"share: {(400 + int(noisy)) / 1000} ·" in page.inner_text("#about")
        assert "Nearest, in this sample only" in page.inner_text("#node")
        assert "1994 to 2014" in page.inner_text("#read")
