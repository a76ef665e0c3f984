"""Drives an HTML report in headless Chromium, as its reader would."""

import json
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By


class Browser:
    def __init__(self):
        # Without the driver's path, selenium would download one.
        driver = shutil.which("chromedriver")
        assert driver, "these tests need Chromium and chromedriver, which scripts/test installs"
        options = webdriver.ChromeOptions()
        # Its sandbox cannot start as root or in most containers, and it is to reach no host.
        for flag in (
            "headless",
            "no-sandbox",
            "disable-dev-shm-usage",
            "host-resolver-rules=MAP * ~NOTFOUND",
        ):
            options.add_argument(f"--{flag}")
        options.add_argument("--window-size=1400,1000")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))

    def open(self, path, fragment="", theme="light"):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.driver.get("about:blank")
        self.requests()
        self.driver.get(f"{path.as_uri()}#{fragment}")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def focused(self):
        return self.driver.switch_to.active_element.accessible_name

    def requests(self):
        """The addresses asked for since the last call."""
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        return [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]

    def errors(self):
        """Exceptions, and what the content security policy has refused, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
