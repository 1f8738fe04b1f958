import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.desk.harness import WEBHOOK_SECRET, Desk, Endpoint


@pytest.fixture(scope="package")
def desk(kafka, postgres, tmp_path_factory):
    """One desk for most tests, each of which uses cards of its own. It blocks from 90."""
    with Endpoint(200) as receiver, Endpoint(503) as worker:
        desk = Desk(
            kafka.address,
            postgres.create_database("shared_desk"),
            "shared_desk",
            tmp_path_factory.mktemp("desk"),
            auto_block_score=90,
            webhook_url=receiver.url,
            webhook_secret=WEBHOOK_SECRET,
            worker_url=worker.url,
            api_token="the-workers-token",
        )
        desk.receiver, desk.worker = receiver, worker
        with desk.create_topic():
            yield desk


@pytest.fixture
def new_desk(kafka, database_url, unique_name, tmp_path):
    """Return a function that describes a desk of this test's own; `with` runs it."""
    return lambda **settings: Desk(kafka.address, database_url, unique_name, tmp_path, **settings)


@pytest.fixture
def card(unique_name):
    return f"card-{unique_name}"


@pytest.fixture(scope="module")
def browser():
    """Not shared further: Playwright keeps an event loop running, under which `asyncio.run` fails."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert program, "the browser tests need chromium on PATH"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error or a breach of the content security policy."""
    problems = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
    assert problems == []
