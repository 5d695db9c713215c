"""Headless browsers without network access, and a driver that operates a page by mouse, touch and keyboard."""

import shutil
from collections import namedtuple

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

BROWSER_EXECUTABLES = {
    "chromium": (("chromium", "google-chrome"), ("chromedriver",)),
    "firefox": (("firefox-esr", "firefox"), ("geckodriver",)),
}
CHROMIUM_FLAGS = [
    "--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu", "--window-size=1300,1000",
    "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings",
    "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
]  # fmt: skip
FIREFOX_SETTINGS = {
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
    "dom.w3c_touch_events.enabled": 1,
}
# Records errors and canvas drawing calls, so that tests assert on visible output and not on the page's variables.
INSTRUMENTATION_SCRIPT = """() => {
  window.pageErrors = [];
  for (const type of ["error", "securitypolicyviolation"]) {
    addEventListener(type, (event) => pageErrors.push(event.message ?? event.blockedURI));
  }
  const prototype = CanvasRenderingContext2D.prototype;
  const intercept = (name, listener) => {
    const original = prototype[name];
    prototype[name] = function (...values) {
      listener(this, ...values);
      original.apply(this, values);
    };
  };
  intercept("clearRect", () => Object.assign(window, { texts: [], dots: {} }));
  intercept("fillRect", (context) => (dots[context.fillStyle] = (dots[context.fillStyle] ?? 0) + 1));
  intercept("fillText", (context, text, x, y) => {
    const { left, top } = context.canvas.getBoundingClientRect();
    texts.push([text, left + x, top + y, context.measureText(text).width, context.fillStyle]);
  });
}"""


class Label(namedtuple("Label", "left y width color")):
    def get_point(self, fraction=0.5):
        return self.left + fraction * self.width, self.y


def start_browser(name, is_dark=False):
    """Return a WebDriver session of the browser `name`, or skip the test if it is not installed."""
    # With both paths given, Selenium looks for nothing and downloads nothing.
    browser, driver = (next(filter(None, map(shutil.which, names)), None) for names in BROWSER_EXECUTABLES[name])
    if not (browser and driver):
        pytest.skip(f"Needs {' and '.join(names[0] for names in BROWSER_EXECUTABLES[name])} on the PATH")
    if name == "chromium":
        options, driver_class, service = webdriver.ChromeOptions(), webdriver.Chrome, webdriver.ChromeService(driver)
        options.arguments.extend([*CHROMIUM_FLAGS, f"--blink-settings=preferredColorScheme={int(not is_dark)}"])
    else:
        options, driver_class, service = webdriver.FirefoxOptions(), webdriver.Firefox, webdriver.FirefoxService(driver)
        options.add_argument("--headless")
        options.preferences.update(FIREFOX_SETTINGS)
        options.set_preference("layout.css.prefers-color-scheme.content-override", int(not is_dark))
    options.binary_location, options.enable_bidi = browser, True
    session = driver_class(options=options, service=service)
    session.script.pin(INSTRUMENTATION_SCRIPT)
    return session


class PageDriver:
    def __init__(self, driver, url, size=(1200, 700), pointer="mouse"):
        self.driver, self.pointer, self.size = driver, pointer, size
        viewport = dict(zip(("width", "height"), size, strict=True))
        driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=viewport)
        self.open_url(url)

    def open_url(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.evaluate_script("null")

    def evaluate_script(self, expression, *arguments):
        """Return the value of the JavaScript `expression` after the next paint."""
        script = f"requestAnimationFrame(() => requestAnimationFrame(() => arguments[{len(arguments)}]({expression})))"
        return self.driver.execute_async_script(script, *arguments)

    def get_texts(self, selector):
        elements = "[...document.querySelectorAll(arguments[0])].filter((node) => node.checkVisibility())"
        return self.evaluate_script(f"{elements}.map((node) => node.textContent)", selector)

    def get_bounds(self, selector):
        return self.evaluate_script("document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    @property
    def labels(self):
        return {text: Label(*fields) for text, *fields in self.evaluate_script("window.texts")}

    @property
    def selected_word(self):
        return next(iter(self.get_texts("#selected")), None)

    @property
    def search_text(self):
        return self.evaluate_script("document.querySelector('#search').value")

    def _resolve_point(self, target):
        if isinstance(target, str):
            bounds = self.get_bounds(target)
            target = bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2
        return map(round, target)

    def _create_actions(self):
        return ActionBuilder(self.driver, mouse=PointerInput(self.pointer, self.pointer), duration=0)

    def click(self, target, click_count=1, button=0):
        actions = self._create_actions()
        actions.pointer_action.move_to_location(*self._resolve_point(target))
        for _ in range(click_count):
            actions.pointer_action.pointer_down(button).pointer_up(button)
        actions.perform()

    def drag(self, *paths):
        """Drag along `paths`, one for each pointer."""
        actions = ActionBuilder(self.driver)
        for index, (first, *later_points) in enumerate(paths):
            pointer = actions.add_pointer_input(self.pointer, f"{self.pointer}{index or ''}")
            pointer.create_pointer_move(0, *self._resolve_point(first), origin="viewport")
            pointer.create_pointer_down(button=0)
            for point in later_points:
                pointer.create_pointer_move(60, *self._resolve_point(point), origin="viewport")
            pointer.create_pause(0.15)  # A finger that leaves while it moves would fling the page.
            pointer.create_pointer_up(0)
        actions.perform()

    def scroll(self, target, delta_y):
        actions = ActionBuilder(self.driver)
        actions.wheel_action.scroll(*self._resolve_point(target), delta_y=delta_y)
        actions.wheel_action.pause(0.3)
        actions.perform()

    def press_keys(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def search(self, text):
        self.click("#search")
        self.press_keys(
            webdriver.Keys.END, webdriver.Keys.BACKSPACE * len(self.search_text), text, webdriver.Keys.ENTER
        )
