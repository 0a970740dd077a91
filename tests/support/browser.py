"""The page in a real Chromium, used with the mouse or with the keyboard alone."""

import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.parts import program

ARGUMENTS = ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking", "--hide-scrollbars")
IS_SETTLED = "return document.querySelector('main h1, main .notice') && !document.querySelector('[aria-busy=true]')"
# By its label, or else its text.
NAMED = """
const [name, selector, within] = arguments;
const textOf = (element) => element.ariaLabel ?? element.labels?.[0]?.querySelector("span")?.innerText
    ?? element.labels?.[0]?.innerText ?? element.textContent;
const candidates = [...(within ?? document).querySelectorAll(selector)];
const plain = (element) => textOf(element).replace(/\\s+/g, " ").trim();
return candidates.find((one) => plain(one) === name) ?? candidates.find((one) => plain(one).startsWith(name));
"""
# At least so many presses of Tab lead to an element. A negative number is of Shift+Tab.
TABS_TO = """
const stops = [...document.querySelectorAll("a[href], button, input, select, summary, [tabindex]")]
    .filter((one) => one.tabIndex >= 0 || one === document.activeElement);
if (!stops.includes(arguments[0])) throw new Error(`The keyboard cannot reach ${arguments[0].outerHTML}`);
return document.activeElement === document.body ? 1 : stops.indexOf(arguments[0]) - stops.indexOf(document.activeElement);
"""


@contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, options.accept_insecure_certs = program("chromium"), True
    for argument in (*ARGUMENTS, "--lang=en-US"):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        driver.execute_cdp_cmd("Network.enable", {})
        yield driver


class Page:
    """It uses the mouse."""

    def __init__(self, driver, url):
        self.driver, self.url, self.script = driver, url, driver.execute_script
        self.emulate()

    def emulate(self, width=1240, scheme="light", zone="UTC", token=None, height=800):
        command = self.driver.execute_cdp_cmd
        command("Emulation.setDeviceMetricsOverride", {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        command("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        command("Emulation.setTimezoneOverride", {"timezoneId": zone})
        command("Network.setExtraHTTPHeaders", {"headers": {"Authorization": f"Bearer {token}"} if token else {}})
        return self

    def open(self, query=""):
        self.driver.get(self.url + query)
        return self.text()

    def until(self, find, seconds=30):
        deadline = time.monotonic() + seconds
        while not (found := find()):
            assert time.monotonic() < deadline, self.script("return document.body.innerText")
            time.sleep(0.03)
        return found

    def text(self, selector="main"):
        """Once all is loaded, and with each run of white space as one space."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        self.until(lambda: self.script(IS_SETTLED))
        return " ".join(self.script("return document.querySelector(arguments[0]).innerText", selector).split())

    def shows(self, text, seconds=30):
        return self.until(lambda: text in (found := self.text()) and found, seconds)

    def state(self, name):
        return parse_qs(urlsplit(self.driver.current_url).query).get(name, [])

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def named(self, name, selector="a, button, input, select, summary", within=None):
        found = self.script(NAMED, name, selector, within)
        assert found, f"Nothing is named {name!r} in: {self.text('body')}"
        return found

    def card(self, title):
        return self.script("return arguments[0].closest('section')", self.named(title, "h2"))

    def rows(self, title):
        script = (
            "return [...arguments[0].querySelectorAll('tbody tr')].map((row) => [...row.cells].map((cell) => cell.innerText))"
        )
        self.text()
        return [[" ".join(cell.split()) for cell in row] for row in self.script(script, self.card(title))]

    def figure(self, name):
        self.text()
        return self.script("return arguments[0].nextElementSibling.innerText", self.named(name, ".figure dt"))

    def focused(self):
        return self.driver.switch_to.active_element

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def refresh(self):
        """As the page does every ten seconds, and without touching the focus. Waits for the answers."""
        self.script("performance.clearResourceTimings(); dispatchEvent(new Event('online'))")
        self.until(lambda: self.script("return performance.getEntriesByType('resource').some((one) => /about/.test(one.name))"))

    def back(self):
        self.driver.back()
        return self.text()

    def follow(self, target, card=None):
        self._activate(self.named(target, within=card and self.card(card)) if isinstance(target, str) else target)
        return self.text()

    def _activate(self, element):
        self.script("arguments[0].scrollIntoView({block: 'nearest'})", element)
        element.click()

    def choose(self, label, text):
        Select(self.named(label, "select")).select_by_visible_text(text)
        return self.text()

    def reach(self, element):
        """Gives it the focus. A click would follow a link."""
        if element.tag_name == "a":
            self.script("arguments[0].focus()", element)
        else:
            element.click()

    def type(self, label, text):
        self.reach(self.named(label, "input"))
        ActionChains(self.driver, duration=0).key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys(text).perform()

    def type_day(self, label, day):
        self.reach(self.named(label, "input"))
        self.press(Keys.LEFT * 2, f"{day:%m%d%Y}")

    def search(self, text):
        self.type("Search for", text)
        return self.follow(self.named("Search", "button"))


class KeyboardPage(Page):
    def reach(self, element):
        """A field for a date takes several presses, so it counts again until it is there."""
        for _ in range(20):
            if not (presses := self.script(TABS_TO, element)):
                return
            keys = ActionChains(self.driver, duration=0)
            if presses > 0:
                keys.send_keys(Keys.TAB * presses).perform()
            else:
                keys.key_down(Keys.SHIFT).send_keys(Keys.TAB * -presses).key_up(Keys.SHIFT).perform()
        raise AssertionError(f"Tab never reaches {element.get_attribute('outerHTML')}")

    def _activate(self, element):
        bars = self.script("return arguments[0].matches('.targets a') && [...arguments[0].parentElement.children]", element)
        if bars:
            self.reach(self.find(".targets [tabindex='0']"))
            self.press(Keys.HOME, Keys.RIGHT * bars.index(element))
        else:
            self.reach(element)
        self.press(Keys.SPACE if element.get_attribute("type") == "checkbox" else Keys.ENTER)

    def choose(self, label, text):
        """Typing the start of an option's text chooses it, and those on the way to it."""
        self.reach(self.named(label, "select"))
        self.press(text)
        return self.text()
