"""A real browser, and a reviewer's hands on the review page."""

import os
import shutil
import time
from contextlib import contextmanager

BROWSER, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
FLAGS = """--headless --disable-gpu --disable-dev-shm-usage --no-first-run
    --disable-background-networking --disable-component-update --disable-sync --disable-quic"""
WIDE, NARROW = (1280, 800), (420, 800)
CONTROL, SHIFT = 2, 8


@contextmanager
def reviewer(downloads):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):  # root cannot start it otherwise
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        driver.set_script_timeout(600)  # a busy machine is no fault of the page
        yield Reviewer(driver, downloads)


class Reviewer:
    """Keys and clicks go through the browser's own input, as a person's do."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.run = driver, downloads, driver.execute_script

    def open(self, path, size=WIDE):
        """With no answers from an earlier visit."""
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.run("if (location.protocol === 'file:') localStorage.clear()")
        self.driver.get(path.resolve().as_uri())
        return self

    def type(self, keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver, duration=0).send_keys(keys).perform()

    def paste(self, text):
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def press(self, key, code, modifiers=0, times=1):
        """One key of any layout, held for as long as it takes to fire so many `times`."""
        event = {"type": "keyDown", "key": key, "code": code, "modifiers": modifiers}
        for number in range(times):
            self.driver.execute_cdp_cmd("Input.dispatchKeyEvent", event | {"autoRepeat": number > 0})

    def click(self, selector, times=1, nth=0):
        script = """const all = [...document.querySelectorAll(arguments[0])]
                .filter((node) => node.checkVisibility());
            const node = all[arguments[1] % all.length];
            node.scrollIntoView({block: "nearest"});
            const {x, y, width, height} = node.getBoundingClientRect();
            return {x: x + width / 2, y: y + height / 2}"""
        event = self.run(script, selector, nth) | {"button": "left"}
        for count in range(1, times + 1):
            for kind in ("mousePressed", "mouseReleased"):
                self.driver.execute_cdp_cmd(
                    "Input.dispatchMouseEvent", event | {"type": kind, "clickCount": count}
                )

    @contextmanager
    def in_list(self):
        """On a narrow screen the list and its filters open in place of the item."""
        is_narrow = self.texts("#menu")
        if is_narrow:
            self.click("#menu")
        yield
        if is_narrow:
            self.click("#menu")

    def texts(self, selector):
        """Of all that can be seen."""
        script = "return [...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        return self.run(f"{script}.map((e) => e.textContent)", selector)

    def question(self):
        """The class and the row; nothing at the end of the list."""
        return tuple(self.texts("#doubted, #id"))

    def labels(self):
        return set(self.texts("#labels bdi"))

    def save(self):
        path = self.downloads / "answers.tsv"
        path.unlink(missing_ok=True)
        self.click("#save")
        deadline = time.monotonic() + 60
        while not (path.exists() and path.stat().st_size):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return path
