"""The review page, in a real browser."""

import random
import shutil

import numpy as np
import pytest

from hmlc_cli.commands.common.app import run
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.workflows.example import _png
from tests.curation.browser import BROWSER, CONTROL, DRIVER, NARROW, SHIFT, WIDE, reviewer
from tests.curation.files import LEAVES, PAIRS, assigned, collection, features_of, table
from tests.curation.spoiling import spoiled

Keys = pytest.importorskip("selenium.webdriver").Keys
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="needs chromium and chromium-driver")

ODD = {"car": '=1+1 "car"', "bus": "</script><b>bus</b>"}
NAMES = [ODD.get(name, name) for name in LEAVES]
TEXT = '</script><img src=x alt="$data"> &amp; <!--\n' + "A long abstract. " * 200
INFO = {
    "lion": ClassInfo(title="big one"),
    "oak": ClassInfo(title="big one"),
    "owl": ClassInfo(code="B-17", aliases=("Säuzchen",)),
}
VOCABULARY = Hierarchy.from_pairs(
    [*PAIRS, ("animal", "bird"), ("bird", "owl"), ("plant", "owl")], NAMES, INFO
)
TRUE = np.eye(len(LEAVES), dtype=bool)[np.arange(96) % len(LEAVES)]
TAGS = spoiled(TRUE, 1, wrong=0.1)


def audit(path, *flags):
    assert run(["audit", str(path), "-o", str(path.with_suffix(".html")), *map(str, flags)]) == 0
    return path.with_suffix(".html")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a collection of one class a row, in which one wrongly labelled row's picture is damaged."""
    path = tmp_path_factory.mktemp("review") / "a.h5"
    text = [f"{TEXT} {row}" for row in range(len(TAGS))]
    collection(path, TAGS, NAMES, VOCABULARY, features=features_of(TRUE), text=text)
    pictures = [_png(np.random.default_rng(row).integers(16, size=(4, 64))) for row in range(len(TAGS))]
    pictures[(TAGS != TRUE).any(axis=1).argmax()] = b"damaged"
    with DataFile.open(path) as data:
        data.update("images", [f"{row}.png" for row in data.ids])
        data.put("image_data/bytes", np.frombuffer(b"".join(pictures), np.uint8))
        data.put("image_data/offsets", np.cumsum([0, *map(len, pictures)]))
        data.save(path)
    audit(path, "--kind", "wrong", "--top", 48)
    return path.parent


@pytest.fixture(scope="module")
def browser(folder):
    with reviewer(folder) as hands:
        yield hands
        assert not hands.driver.get_log("browser")


@pytest.fixture(params=[WIDE, NARROW], ids=["wide", "narrow"])
def page(request, browser, folder):
    return browser.open(folder / "a.html", request.param)


def tally(page):
    return int(page.texts("#tally")[0].split()[0])


def test_the_right_class_is_named_and_amend_takes_it(hmlc, page, folder):
    assert page.texts("#title") == [TEXT.partition("\n")[0]]
    first = page.question()[1]
    page.type("n")
    assert page.question()[1] == first and "no label" in page.texts("#notice")[0]
    page.type("2")
    page.type(f"{Keys.UP}1")  # a second choice takes the place of the first
    expected = {first: {NAMES[TRUE[int(first[1:])].argmax()]}}
    for words, name in (("sauz", "owl"), ("b-17", "owl"), ("big plant", "oak"), ("=1", ODD["car"])):
        expected[page.question()[1]] = {name}
        page.type("f")
        page.paste(words)
        assert page.texts("[role=option] small")[0].startswith({"owl": "animal \u203a bird"}.get(name, ""))
        page.type(Keys.ENTER)
    expected[page.question()[1]] = {"animal", ODD["bus"]}
    page.click("#labels button")
    page.type(f"aani{Keys.ENTER}abus")
    page.click("[role=option]")
    assert page.labels() == {"animal", ODD["bus"]}

    page.driver.refresh()
    saved = page.save()
    assert "'=1+1" in saved.read_text()
    hmlc("amend", folder / "a.h5", "--answers", saved, "-o", "b.h5")
    assert {row: assigned("b.h5", int(row[1:])) for row in expected} == expected


def test_slips_of_the_hand_change_no_answer(page):
    first = page.question()
    page.click("#yes", times=2)
    assert tally(page) == 1
    page.press("y", "KeyY", times=3)
    page.press("\u043d", "KeyY")  # on a Cyrillic keyboard
    assert tally(page) == 3
    page.press("\u044f", "KeyZ", CONTROL, times=4)
    assert tally(page) == 2
    page.type("uu")
    page.press("Z", "KeyZ", CONTROL | SHIFT)
    page.type("rr")
    assert tally(page) == 3
    page.click("#previous", times=2)
    assert page.question() == first
    page.type("s")
    assert page.question() != first and page.texts("#tally") == ["3 of 48 answered, not saved"]


def test_filters_find_a_class_keep_the_place_and_come_to_an_end(page):
    page.type("ss")
    place = page.question()
    with page.in_list():
        page.click("#class")
        page.type("sunday")
        assert page.texts("[role=option]") == ["No class fits"]
        page.run("document.activeElement.select()")
        page.paste("big one")
        assert set(page.texts("[role=option] small")) == {"animal \u203a cat · lion", "plant · oak"}
        page.type(Keys.ENTER)
    assert tally(page) == 0 and page.question()[0] == "big one"
    while page.question():
        page.type("y")
    answered = tally(page)
    page.type("ns1")
    assert not page.question() and page.texts("#end-title") and tally(page) == answered
    assert {line["label"] for line in table(page.save().read_text())} == {"1"}
    with page.in_list():
        page.click("#unfilter")
    assert page.question() == place
    with page.in_list():
        page.click("[value=skipped]")
        assert page.texts(".mark") == ["\u2013"] * 2
        page.click("[value=open]")
        assert set(page.texts(".mark")) == {""}


def test_each_item_opens_at_its_top_with_the_question_and_buttons_in_view(page):
    script = """
        const inView = (node) => {
            const box = node.getBoundingClientRect();
            return box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth
                && node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        };
        const [faults, blanks] = [[], []];
        for (const _ of items) {
            const parts = document.querySelectorAll("#question h2, #tally, #save, footer button");
            faults.push(...[...parts].filter((node) => !inView(node)).map((node) => node.outerHTML));
            if (byId("scroll").scrollTop || byId("body").scrollTop) faults.push("scrolled");
            if (!byId("image").checkVisibility()) blanks.push(byId("no-image").innerText);
            byId("scroll").scrollTop = byId("body").scrollTop = 300;
            byId("next").click();
        }
        return [faults, blanks]"""
    assert page.run(script) == [[], ["The picture could not be read"]]


def test_an_accessibility_check_finds_nothing(page):
    axe = pytest.importorskip("selenium_axe_python").Axe(page.driver)
    axe.inject()
    scheme = "light" if page.texts("#menu") else "dark"
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    page.type(f"1{Keys.UP}fo")
    assert not axe.run()["violations"]
    page.type(Keys.ESCAPE)
    with page.in_list():
        assert not axe.run()["violations"]


# Takes keys, each with any text to type after it, and the numbers of buttons to click. All in one go, since
# the browser would otherwise paint after each.
MONKEY = """
    const press = (key) =>
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    for (const step of arguments[0]) {
        const buttons = [...document.querySelectorAll("main button, nav button")]
            .filter((e) => e.checkVisibility());
        if (typeof step === "number") buttons[(step * 7) % buttons.length].click();
        else press(step[0]);
        if (document.activeElement.tagName !== "INPUT") continue;
        document.execCommand("insertText", false, step.slice(1));
        press("Enter");
    }"""


@pytest.mark.parametrize("kind", ["nested", "closed", "predicted"])
def test_amend_makes_of_any_saved_file_the_labels_that_the_page_showed(hmlc, browser, tmp_path, kind, seed=0):
    draw, names = random.Random(seed), VOCABULARY.names[:-2]
    labels = np.random.default_rng(seed).random((8, len(names))) < 0.2
    labels = VOCABULARY.over(names).propagate_max(labels) if kind == "closed" else labels
    collection("a.h5", labels, names, VOCABULARY, features=features_of(labels, 0.5), sparse=kind == "nested")
    if kind == "predicted":
        with DataFile.open("a.h5") as data:
            data.drop("labels")
            data.drop("truth")
            data.set_scores(data.hierarchy().propagate_max(features_of(labels, 0.3).clip(0, 1)), "made up")
            data.save("a.h5")
    page = browser.open(audit(tmp_path / "a.h5"), draw.choice([WIDE, NARROW]))
    searches = [key + name for key in "fa" for name in ("animal", "cat", "tiger", "bird", "owl")]
    shutil.copy("a.h5", "b.h5")
    for _ in range(2):  # the second file holds the first one's answers too
        page.run(MONKEY, draw.choices([*"ynns123uurjkkkkkk", *searches, *range(20)], k=60))
        hmlc("amend", "b.h5", "--answers", saved := page.save(), "-o", "b.h5")
    hmlc("amend", "a.h5", "--answers", saved, "-o", "a.h5")
    script = """setFilter({status: "", kind: ""});
        return items.map((_, at) => (go(at), [byId("id").textContent,
        [...document.querySelectorAll("#labels bdi")].map((node) => node.textContent)]))"""
    spelled = {"big one (lion)": "lion", "big one (oak)": "oak"}
    with DataFile.open("a.h5") as data:
        hierarchy, positive = data.hierarchy(), data.labels() == 1
    assert len(table(saved.read_text())) > 5
    for row, shown in dict(page.run(script)).items():
        columns = hierarchy.with_ancestors(hierarchy.index[spelled.get(name, name)] for name in shown)
        assert np.flatnonzero(hierarchy.propagate_max(positive[int(row[1:])])).tolist() == columns
        assert assigned("a.h5", int(row[1:])) <= {spelled.get(name, name) for name in shown}
