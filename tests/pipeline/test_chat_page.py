"""The chat page in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from assets.home.feedback import Feedback
from tests.desks import desk_model
from tests.processes import served

KEY, WHERE = "a-made-up-key", "Hi, I'm Ada. Where is my order 448812?"
BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="there is no chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def desk(once, tmp_path_factory):
    store = Feedback(tmp_path_factory.mktemp("feedback"))
    options = "--model", desk_model(once), "--feedback", store.folder
    with served(*options, env={"PROTOEDIT_API_KEY": KEY}) as server, sync_playwright() as driver:
        yield server.address, store, driver.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(desk):
    """On a small phone."""
    page, errors = desk[2].new_page(viewport={"width": 320, "height": 568}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(desk[0])
    page.get_by_label("server’s key").fill(KEY)
    page.get_by_role("button", name="Facts and key").click()
    yield page
    page.close()
    assert not errors


def ask(page, message):
    page.get_by_label("customer’s message").fill(message)
    page.get_by_role("button", name="Suggest", exact=True).click()


def test_a_suggestion_is_picked_filled_edited_and_sent(desk, page):
    ask(page, WHERE)
    expect(cards := page.locator(".suggestion")).to_have_count(3)
    expect(cards.first).to_contain_text("from a past reply · edit-plus")
    (card := cards.filter(has=page.locator("mark")).first).get_by_role("button").click()
    card.get_by_text("Why this reply?").click()
    expect(card.get_by_text("This past message")).to_be_visible()
    page.get_by_role("button", name="Send", exact=True).click()  # which its blanks hold back
    for blank in page.locator("#blanks input").all():
        blank.fill("zzz")
    reply = page.get_by_label("Your reply")
    reply.fill(f"{reply.input_value()} Take care.")
    reply.press("Enter")
    expect(sent := page.locator(".agent")).to_contain_text("edit-plus · edited")
    assert ("zzz" in sent.inner_text(), "{" in sent.inner_text()) == (True, False)
    assert desk[1].counts()[None]["edited"] == 1
    page.reload()
    expect(page.locator(".turn")).to_have_count(2)
    page.get_by_role("button", name="New conversation").click()
    page.reload()
    expect(page.locator(".turn")).to_have_count(0)


def test_a_message_outlives_a_lost_server_and_stays_text(page):
    page.route("**/reply", lambda route: route.abort(), times=1)
    ask(page, f"<marquee>{WHERE}")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator(".customer")).to_have_text(f"<marquee>{WHERE}")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".suggestion")).to_have_count(3)


def test_a_long_message_says_what_was_used_and_the_reply_stays_in_view(page):
    ask(page, f"{WHERE} " * 300)
    expect(page.locator(".customer")).to_contain_text("Only its last 10,000 characters")
    for each in page.locator(".suggestion > button").first, page.get_by_label("Your reply"):
        expect(each).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
