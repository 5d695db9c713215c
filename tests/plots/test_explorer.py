"""The explorer page, operated in real browsers."""

import shlex
from itertools import combinations

import numpy as np
import pytest
from selenium.webdriver import Keys

from hogwild_w2v import Embeddings
from hogwild_w2v.plots.categories import index_categories, select_words
from hogwild_w2v.plots.explorer import write_explorer
from hogwild_w2v.plots.projection import compute_tsne_layout
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.vectors.display_names import ItemNames
from tests.support.browsers import BROWSER_EXECUTABLES, PageDriver, start_browser

pytestmark = pytest.mark.slow

MARKUP_WORDS = ["</script>", "<img/src=x/onerror=alert(1)>", "<!--", "{{script}}", "&amp;", "a&group=b#c%", "__proto__"]
MAPPED_WORDS = ["government", "knowledge", "king", "kingdom", "café", "otters", "sku1", "sku2", "sku3", *MARKUP_WORDS]
UNMAPPED_WORDS = ["otter", "Žižek", "it's;$(x)", "sku4"]
NAMES = {"sku1": "Red <b>lunch</b> box", "sku2": "Tea cup", "sku3": "Tea cup", "sku4": "Rare vase"}
MAPPED_COUNT = 600
PHONE_VIEWPORT = (390, 760)


@pytest.fixture(scope="module")
def vectors():
    words = [*MAPPED_WORDS, *(f"word{number}" for number in range(len(MAPPED_WORDS), MAPPED_COUNT)), *UNMAPPED_WORDS]
    random = np.random.default_rng(0)
    centres = random.normal(size=(4, 12))
    return Embeddings(words, centres[np.arange(len(words)) % 4] + random.normal(size=(len(words), 12)))


@pytest.fixture(scope="module")
def url(vectors, tmp_path_factory):
    names, categories = (
        ItemNames(vectors, NAMES),
        {word: f"<i>kind {row % 4}" for row, word in enumerate(vectors.words)},
    )
    selection = select_words(names, MAPPED_COUNT, index_categories(vectors, categories, "<b>kind"), 1)
    path = tmp_path_factory.mktemp("site") / "page.html"
    write_explorer(
        names,
        selection,
        compute_tsne_layout(vectors.get_matrix()[selection.row_indices], 1, ignore_progress),
        "<b>title</b>",
        path,
    )
    return path.as_uri()


@pytest.fixture(scope="module", params=BROWSER_EXECUTABLES)
def browser(request):
    with start_browser(request.param) as driver:
        yield driver


def open_page(*arguments):
    page = PageDriver(*arguments)
    yield page
    assert page.evaluate_script("window.pageErrors") == []


@pytest.fixture
def desktop(browser, url):
    yield from open_page(browser, url)


@pytest.fixture
def phone(browser, url):
    yield from open_page(browser, url, PHONE_VIEWPORT, "touch")


@pytest.fixture(params=["desktop", "phone"])
def page(request, browser):
    return request.getfixturevalue(request.param)


def test_label_click_selects_its_word(page):
    for iteration in range(9):
        labels = page.labels
        word = list(labels)[(iteration * 7 + 1) % len(labels)]
        page.click(labels[word].get_point((0.1, 0.5, 0.9)[iteration % 3]))
        assert page.selected_word == page.search_text == word


def test_dot_click_selects_right_click_is_ignored_and_background_click_clears(desktop):
    label = desktop.labels["government"]
    desktop.click(label.get_point(), button=2)
    assert desktop.selected_word is None
    desktop.press_keys(Keys.ESCAPE)
    desktop.click((label.left - 5, label.y))
    assert desktop.selected_word == "government"
    desktop.click((desktop.get_bounds("#map")["left"] + 4, 4))
    assert desktop.selected_word is None and desktop.search_text == ""


def test_url_restores_selection_on_back_reload_and_open(desktop, url):
    for word in ("king", "a&group=b#c%", "café"):
        desktop.search(word)
    desktop.press_keys(Keys.ENTER)  # The same word again adds no history entry.
    desktop.driver.back()
    assert desktop.selected_word == desktop.search_text == "a&group=b#c%"
    desktop.driver.refresh()
    assert desktop.selected_word == desktop.search_text == "a&group=b#c%"
    shared_url = desktop.driver.current_url
    desktop.driver.back()
    assert desktop.selected_word == "king" and desktop.driver.title.startswith("king")
    desktop.driver.back()
    assert desktop.selected_word is None and desktop.driver.current_url == url
    desktop.open_url(shared_url)
    assert desktop.selected_word == "a&group=b#c%" and set(desktop.get_texts("#neighbours .name")) < set(desktop.labels)
    desktop.open_url(f"{url}#word=otter&group=%E0%A4")
    assert desktop.selected_word is None and desktop.get_texts("#suggestions .name") == ["otters"]


def test_legend_entry_highlights_its_category(desktop, vectors):
    before = desktop.evaluate_script("window.dots")
    desktop.click("#legend li:nth-child(3)")
    assert desktop.get_texts("[aria-pressed=true] .name") == ["<i>kind 2"]
    (color,) = {label.color for label in desktop.labels.values()}
    assert {vectors.get_index(word) % 4 for word in desktop.labels if word in vectors} == {2}
    assert (
        len(before) == 4
        and len(dots := desktop.evaluate_script("window.dots")) == 2
        and dots[color] == MAPPED_COUNT / 4
    )
    desktop.driver.refresh()
    assert desktop.evaluate_script("window.dots") == dots
    desktop.click("#legend li:nth-child(3)")
    assert desktop.evaluate_script("window.dots").keys() == before.keys()


def test_failed_search_shows_a_message_and_keeps_the_selection(desktop):
    for typo in ("goverment", "govenrment"):
        desktop.search(typo)
        assert desktop.selected_word is None and desktop.get_texts("#suggestions .name") == ["government"]
    desktop.press_keys(Keys.DOWN, Keys.ENTER)
    assert desktop.selected_word == "government"
    for word in ("qzqzqz", *UNMAPPED_WORDS[1:], "rare vase"):
        desktop.search(word)
        assert desktop.selected_word == "government"
        assert shlex.split(desktop.get_texts("#search-status code")[-1]) == [f"--include={word}"]
    desktop.press_keys(Keys.ESCAPE)
    assert desktop.search_text == "government" and not desktop.get_texts("#results")


@pytest.mark.parametrize("queries", [("sku4", "sku5"), ("Žižek", "Žužuk")])
def test_message_is_the_same_for_unmapped_and_unknown_words(desktop, queries):
    messages = set()
    for query in queries:
        desktop.search(query)
        messages.add(desktop.get_texts("#search-status")[0].replace(query, "QUERY"))
    assert len(messages) == 1


def test_enter_does_not_complete_an_id(desktop):
    desktop.search("word1")
    assert desktop.selected_word is None and "Did you mean" in desktop.get_texts("#search-status")[0]


def test_search_matches_prefixes_display_names_and_ids(desktop):
    expected_by_query = {
        "king": "king",
        "KINGD": "kingdom",
        "cafe": "café",
        "box red": NAMES["sku1"],
        "sku1": NAMES["sku1"],
    }
    for query, word in expected_by_query.items():
        desktop.search(query)
        assert desktop.selected_word == word
    desktop.press_keys("tea")
    assert desktop.get_texts("#suggestions .detail") == ["sku2", "sku3"]
    desktop.click("#suggestions li:nth-child(2)")
    desktop.press_keys(Keys.ENTER)
    assert desktop.get_texts("#selected-details") == ["sku3 · <i>kind 0"]


def test_selected_word_has_its_exact_neighbors_visible_and_labeled(page, vectors):
    area = page.get_bounds("#map")
    for word in ("king", "knowledge", "word77", "word301", "word599"):
        page.search(word)
        nearest, cosines = zip(*vectors.most_similar(word, restrict_vocab=MAPPED_COUNT), strict=True)
        assert page.get_texts("#neighbours .name") == (expected_names := [NAMES.get(other, other) for other in nearest])
        assert list(map(float, page.get_texts("#neighbours .figure"))) == pytest.approx(cosines, abs=1e-3)
        labels = page.labels
        assert {word, *expected_names} <= labels.keys()
        for left, y, width, _ in labels.values():
            assert area["left"] <= left <= area["right"] - width and area["top"] + 6 <= y <= area["bottom"] - 6
        for first_label, other in combinations(labels.values(), 2):
            assert (
                abs(first_label.y - other.y) > 13
                or abs(first_label.get_point()[0] - other.get_point()[0]) > (first_label.width + other.width) / 2
            )


def test_search_input_tracks_selection_and_enter_refits_the_view(desktop):
    desktop.search("king")
    neighbour = desktop.get_texts("#neighbours .name")[2]
    desktop.click("#neighbours li:nth-child(3)")
    assert desktop.selected_word == desktop.search_text == neighbour
    fitted_labels = desktop.labels
    desktop.click("#zoom-in", click_count=2)
    assert desktop.labels != fitted_labels
    desktop.click("#search")
    desktop.press_keys(Keys.ENTER)
    assert desktop.selected_word == neighbour and desktop.labels == fitted_labels


def test_double_click_navigates_once(page):
    page.click(page.labels["government"].get_point(), click_count=2)
    assert page.selected_word == "government"
    neighbour = page.get_texts("#neighbours .name")[1]
    page.click("#neighbours li:nth-child(2)", click_count=2)
    assert page.selected_word == neighbour
    page.driver.back()
    assert page.selected_word == "government"


def test_phone_panel_scrolls_to_top_on_selection(phone):
    phone.search("king")
    top, last = phone.get_bounds("#neighbours li")["top"], "#neighbours li:last-child"
    while phone.get_bounds(last)["bottom"] > PHONE_VIEWPORT[1]:
        before = phone.get_bounds(last)
        phone.scroll("#panel", 150)
        assert phone.get_bounds(last) != before
    neighbour = phone.get_texts("#neighbours .name")[-1]
    phone.click(last)
    assert phone.selected_word == neighbour and phone.get_bounds("#neighbours li")["top"] == pytest.approx(top, abs=22)
    assert min(phone.get_bounds(part)["height"] for part in (last, "#legend li", "#search", "#zoom-in")) >= 44
    assert phone.evaluate_script("document.documentElement.scrollWidth") == PHONE_VIEWPORT[0]


def test_keyboard_only_navigation(desktop):
    desktop.press_keys("/", "king", Keys.ENTER, Keys.TAB)
    for _ in range(2):  # Firefox stops at a panel that scrolls.
        if not desktop.get_texts("#neighbours :focus"):
            desktop.press_keys(Keys.TAB)
    for _ in range(2):
        (neighbour,) = desktop.get_texts("#neighbours :focus .name")
        desktop.press_keys(Keys.ENTER)
        assert desktop.selected_word == neighbour
    desktop.press_keys(Keys.ESCAPE)
    assert desktop.selected_word is None and desktop.get_texts("#map:focus")
    desktop.press_keys(Keys.ENTER)
    before = desktop.labels[word := desktop.selected_word]
    desktop.press_keys(Keys.LEFT, Keys.DOWN)
    assert desktop.labels[word].get_point() == pytest.approx((before.get_point()[0] + 60, before.y - 60), abs=25)
    desktop.press_keys("0")
    assert sum(desktop.evaluate_script("window.dots").values()) == MAPPED_COUNT
    desktop.press_keys("+")
    assert sum(desktop.evaluate_script("window.dots").values()) < MAPPED_COUNT


def test_drag_pans_without_selecting(page):
    x, y = page.labels["government"].get_point()
    step = 30 if x < page.get_bounds("#map")["left"] + page.get_bounds("#map")["width"] / 2 else -30
    page.drag([(x, y), (x + step / 2, y), (x + step, y)])
    assert page.labels["government"].get_point() == pytest.approx((x + step, y), abs=1.5) and page.selected_word is None


def test_wheel_zooms_at_the_pointer_and_adds_labels(desktop):
    label, labeled_fraction = desktop.labels["government"], len(desktop.labels) / MAPPED_COUNT
    desktop.scroll((label.left - 5, label.y), -700)
    assert desktop.labels["government"].get_point() == pytest.approx(label.get_point(), abs=4)
    assert len(desktop.labels) / sum(desktop.evaluate_script("window.dots").values()) > 1.5 * labeled_fraction


def test_pinch_zooms(phone):
    before = phone.labels
    phone.drag(*([(195 + side * gap, 280) for gap in (40, 60, 80)] for side in (-1, 1)))
    after = phone.labels
    heights = np.array([[before[word].y, after[word].y] for word in before.keys() & after.keys() - {"Tea cup"}])
    assert np.polyfit(*heights.T, 1)[0] == pytest.approx(2, rel=0.05) and phone.selected_word is None


def test_markup_in_user_text_is_not_interpreted(desktop):
    assert desktop.get_texts("#title, #legend-title") == ["<b>title</b>", "<b>kind"]
    for word in [*MARKUP_WORDS, NAMES["sku1"]]:
        desktop.search(word)
        assert desktop.selected_word == word and word in desktop.labels
    desktop.search("<img src=x>")
    assert (
        "<img src=x>" in desktop.get_texts("#search-status")[0]
        and desktop.evaluate_script("document.querySelector('img, b, i')") is None
    )


def compute_luminance(channels):
    return float((np.array(channels) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722])


@pytest.mark.parametrize("name", BROWSER_EXECUTABLES)
def test_dark_mode_has_light_labels_on_a_dark_page(name, url):
    with start_browser(name, is_dark=True) as driver:
        desktop = PageDriver(driver, url)
        background = compute_luminance(
            desktop.evaluate_script(r"getComputedStyle(document.body).backgroundColor.match(/\d+/g).map(Number)")
        )
        label_colors = {label.color for label in desktop.labels.values()}
        desktop.search("king")
        label_colors |= {label.color for label in desktop.labels.values()}
    assert background < 0.02 and len(label_colors) == 7
    assert (
        min(compute_luminance(list(bytes.fromhex(color[1:]))) + 0.05 for color in label_colors) / (background + 0.05)
        > 4.5
    )
