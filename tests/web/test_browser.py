"""End-to-end flows in one Chromium and one server. Each test starts from a project without answers."""

import shutil

import pandas as pd
import pytest
from synthetic_data import TOPICS
from web_project import TOKEN, make_partly_labeled_corpus, start_server, write_project

import taxograph
from taxograph.corpus.label_store import open_label_store

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
TIMEOUT_MILLISECONDS = 120_000
MARKUP = "<img src=x onerror=alert(1)><b>Whales</b>"


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("web")


@pytest.fixture(scope="module")
def browser_context(project_directory):
    write_project(project_directory, make_partly_labeled_corpus()[0])
    with start_server(project_directory) as (_, origin), sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        context = browser.new_context(base_url=origin)
        context.set_default_timeout(TIMEOUT_MILLISECONDS)
        expect.set_options(timeout=TIMEOUT_MILLISECONDS)
        yield context
        browser.close()


@pytest.fixture
def page(browser_context, project_directory):
    """A tab on the labeling screen. A script error or a violation of the security policy fails the test."""
    shutil.rmtree(project_directory / "answers")
    corpus, _ = make_partly_labeled_corpus()
    corpus.loc[59, "title"] = MARKUP
    write_project(project_directory, corpus)
    errors = []
    with browser_context.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(f"/?token={TOKEN}")
        expect(page.get_by_text("30 of 60 labeled")).to_be_visible()
        yield page
    assert errors == []


def read_answers(project_directory):
    answers = open_label_store(project_directory / "labels.csv").read_answers()
    return [(answer.kind, answer.labels, answer.note) for answer in answers]


def test_documents_are_labeled_by_keyboard(page, project_directory):
    assert TOKEN not in page.url
    first_text = page.locator(".document-text").inner_text()
    first_class = page.locator(".choice-name").first.inner_text()
    assert set(first_text.split()) & set(TOPICS[first_class])
    assert page.locator("article mark").count() > 0
    page.keyboard.type("nA note\n\n")
    expect(page.get_by_text("31 of 60 labeled")).to_be_visible()
    page.keyboard.press("u")
    expect(page.get_by_text("30 of 60 labeled")).to_be_visible()
    expect(page.locator(".document-text")).to_have_text(first_text)
    page.keyboard.press("s")
    expect(page.get_by_text("Skipped: ")).to_be_visible()
    page.keyboard.type(f"/{MARKUP}\n")
    expect(page.get_by_text("31 of 60 labeled")).to_be_visible()
    expect(page.locator(".last-answer")).to_contain_text(MARKUP)
    page.keyboard.press("0")
    expect(page.get_by_text("32 of 60 labeled")).to_be_visible()
    for name in ("birds", "ships"):
        page.keyboard.type(f"/{name}")
        page.keyboard.press("Shift+Enter")
    page.keyboard.press("Enter")
    expect(page.get_by_text("33 of 60 labeled")).to_be_visible()
    assert read_answers(project_directory) == [
        ("label", (first_class,), "A note"),
        ("retract", (), ""),
        ("skip", (), "A note"),
        ("label", (MARKUP,), ""),
        ("label", (), ""),
        ("label", ("birds", "ships"), ""),
    ]


def test_collection_is_searched_corrected_accepted_extended_and_exported(page):
    page.get_by_role("link", name="Collection").click()
    page.get_by_role("searchbox").fill("whales")
    expect(page.locator(".document-row a")).to_have_text([MARKUP])
    page.get_by_title("Change the label").click()
    page.keyboard.type("ship\n")
    expect(page.get_by_title("Change the label")).to_have_text("ships")
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Accept all 29").click()
    page.get_by_role("dialog").get_by_role("button", name="Accept").click()
    expect(page.get_by_role("button", name="Accepted in bulk")).to_contain_text("29")

    page.get_by_role("link", name="Files").click()
    upload = {"name": "new.csv", "mimeType": "text/csv", "buffer": b"title,abstract\nGulls,wing nest egg\n"}
    page.locator("input[type=file]").set_input_files(upload)
    expect(page.get_by_text("new.csv: 1 record, 1 new")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    table = pd.read_csv(download.value.path()).set_index("title")
    assert (table["label"].count(), table["label"][MARKUP], table["prediction"]["Gulls"]) == (60, "ships", "birds")


def test_split_class_is_checked_and_no_screen_overflows_a_narrow_window(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="Taxonomy").click()
    page.get_by_role("button", name="Edit birds").click()
    page.get_by_role("button", name="Split…").click()
    page.get_by_label("Subclasses").fill("Owls\nGulls")
    page.get_by_role("button", name="Split", exact=True).click()
    expect(page.get_by_role("link", name="Owls")).to_be_visible()
    texts = {"Check": "10 left", "Collection": "Accept all", "Progress": "95% interval:", "Files": "Drop files here"}
    for screen, text in texts.items():
        page.get_by_role("link", name=screen, exact=True).click()
        expect(page.get_by_text(text)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_records_are_screened_from_criteria(page, project_directory):
    page.goto("about:blank")
    shutil.rmtree(project_directory / "answers")
    corpus, _ = make_partly_labeled_corpus(labeled_count=0)
    write_project(project_directory, corpus)
    page.goto("/#/taxonomy")
    page.get_by_label("Task").select_option("screening")
    page.get_by_label("Inclusion criteria").fill("orbit comet galaxy")
    page.get_by_role("button", name="Save the task").click()
    expect(page.get_by_text("The task is saved.")).to_be_visible()
    page.get_by_role("link", name="Label").click()
    assert set(page.locator(".document-text").inner_text().split()) & {"orbit", "comet", "galaxy"}
    for index, key in enumerate("iem", 1):
        page.keyboard.press(key)
        expect(page.get_by_text(f"{index} of 60 screened")).to_be_visible()
    assert [labels for _, labels, _ in read_answers(project_directory)] == [("include",), ("exclude",), ("unsure",)]
    page.get_by_role("link", name="Progress").click()
    expect(page.get_by_role("img", name="1 include in 3 ranked records")).to_be_visible()


def test_api_page_sends_a_request(page, project_directory):
    taxograph.train(make_partly_labeled_corpus()[0], "nb").save(project_directory / "outputs/model")
    page.goto("/docs")
    page.get_by_role("textbox").fill('{"documents": [{"text": "hull sail anchor"}]}')
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("status")).to_contain_text('"label": "ships"')
