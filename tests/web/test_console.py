"""The console, in Chromium."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rig.machine import free_port, program, running, wait_for
from tests.rig.service import COMMAND, service, spitguard

PAGES = ("overview", "calls", "review", "campaigns", "balls", "lists")
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    """It fails the test on any script error, and on any request that is not to loopback."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page, trouble = browser.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or trouble.append(sent.url))
        yield page
        browser.close()
    assert trouble == []


def visit(page, name):
    page.click(f'nav a[href="#{name}"]')
    expect(page.locator("h1")).to_have_text(name, ignore_case=True)


def test_an_empty_console_asks_for_the_token_and_says_so_on_each_page(page, tmp_path):
    with service(tmp_path) as started:
        page.goto(f"http://127.0.0.1:{started.http}/")
        for token, shown in (("wrong", ".notice.bad"), (started.token, "#health.rang")):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator(shown)).to_be_visible()
        for name in PAGES:
            visit(page, name)
            expect(page.locator(".empty").first).to_be_visible()
        started.process.kill()
        expect(page.locator("#health")).to_have_text("Not answering")


def test_one_click_marks_a_stopped_caller_as_wanted_and_their_name_stays_text(page, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    with service(tmp_path, None, "--force", "press_digit") as started:
        decision = started.api("/screen", {"caller": "2025550143", "name": name})
        started.api("/outcome", {"id": decision["id"], "passed": False})
        page.goto(spitguard("console", "--state", started.state).stdout.strip())
        visit(page, "review")
        expect(page.locator(".who")).to_contain_text(name)
        page.click("button.wanted")
        expect(page.locator(".empty")).to_have_text("Nothing to review.")
        assert started.calls()[0]["verdict"] == "wanted"
        visit(page, "lists")
        page.locator("form input").fill("1-900*")
        page.get_by_role("button", name="Block").click()
        expect(page.locator("li")).to_contain_text("+1900*")
        assert started.api("/screen", {"caller": "9005550100"})["action"] == "reject"


def test_the_demo_is_marked_and_shows_it_learning_on_a_phone_s_screen(page, tmp_path):
    log = tmp_path / "log"
    page.set_viewport_size({"width": 360, "height": 740})
    with running([*COMMAND, "demo", "--http", f"127.0.0.1:{free_port()}", "--rate", 150], log):
        page.goto(wait_for(lambda: re.search(r"http://\S+", log.read_text()), "the link")[0])
        expect(page.locator(".notice.demo")).to_contain_text("simulated")
        page.evaluate("location.hash = 'calls?result=stopped'")
        page.locator(".about", has_text="failed a test").first.click()
        expect(page.locator("dialog")).to_contain_text("What each action was expected to earn")
        page.get_by_role("button", name="Close").click()
        for name in PAGES:
            visit(page, name)
            if name == "balls":
                expect(page.locator(".balls circle").nth(10)).to_be_attached()
            page.wait_for_timeout(500)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, name


def test_a_mark_on_a_withheld_caller_says_what_it_cannot_do_and_can_be_removed(page, tmp_path):
    with service(tmp_path) as started:
        started.api("/screen", {"caller": "anonymous"})
        page.goto(spitguard("console", "--state", started.state).stdout.strip())
        visit(page, "calls")
        page.click("button.wanted")
        expect(page.locator("#toast")).to_contain_text("next call cannot be recognised")
        page.click("button.about")
        page.get_by_role("button", name="Remove mark").click()
        expect(page.get_by_role("button", name="Remove mark")).to_have_count(0)
        assert started.calls()[0]["verdict"] is None
