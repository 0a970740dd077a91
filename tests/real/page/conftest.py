import pytest

from support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture(autouse=True)
def no_fault_in_the_console(browser):
    """Such as an exception, or something that the policy blocked. A refused request is the page's to show."""
    yield
    browser.get("about:blank")
    assert [entry["message"] for entry in browser.get_log("browser") if entry["source"] != "network"] == []
