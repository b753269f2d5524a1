"""The search of a report in Firefox ESR, over Marionette, since Playwright cannot drive it."""

import json
import shutil
import socket
import subprocess
import time

import pytest
from report_samples import PRODUCTS, make_valued_rules

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not shutil.which("firefox-esr"), reason="needs firefox-esr on the PATH"),
]
TIMEOUT_SECONDS = 180
ENTER_KEY = "\ue007"


class MarionetteSession:
    """A WebDriver session on `stream`, where each message is `<length>:<JSON>`."""

    def __init__(self, stream):
        self._stream = stream
        self._read_message()  # The server's greeting.
        self.send_command("NewSession", timeouts={"implicit": 1000 * TIMEOUT_SECONDS})

    def _read_message(self):
        digits = b""
        while (byte := self._stream.read(1)).isdigit():
            digits += byte
        return json.loads(self._stream.read(int(digits)))

    def send_command(self, name, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._read_message()
        assert error is None
        return result["value"] if "value" in result else result

    def send_element_command(self, name, selector, **parameters):
        """Wait for the first element that matches `selector`, and send a command for it."""
        element = self.send_command("FindElement", using="css selector", value=selector)
        (element_id,) = element.values()
        return self.send_command(name, id=element_id, **parameters)


@pytest.fixture
def firefox(tmp_path):
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    command = ["firefox-esr", "--headless", "--marionette", "--offline", "--profile", profile]
    with subprocess.Popen(command) as process:
        try:
            port_path, deadline = (
                profile / "MarionetteActivePort",
                time.monotonic() + TIMEOUT_SECONDS,
            )
            while not (port_path.exists() and (port := port_path.read_text())):
                assert process.poll() is None, "Firefox exited."
                assert time.monotonic() < deadline, "Firefox did not start."
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port)), 2 * TIMEOUT_SECONDS) as client:
                yield MarionetteSession(client.makefile("rwb"))
        finally:
            process.terminate()


def test_search_selects_items_by_enter_and_by_click(firefox, tmp_path):
    (rules := make_valued_rules()).save(path := tmp_path / "report.html")
    firefox.send_command("Navigate", url=path.as_uri())
    firefox.send_element_command(
        "ElementSendKeys", "[role=combobox]", text=f"saucer pink{ENTER_KEY}"
    )
    status = firefox.send_element_command("GetElementText", "[role=status]")
    assert status == f"{len(rules.filter(has=PRODUCTS[0]))} of {len(rules)} rules"
    firefox.send_element_command("ElementSendKeys", "[role=combobox]", text="jumbo bag")
    firefox.send_element_command("ElementClick", "[role=option]")
    status = firefox.send_element_command("GetElementText", "[role=status]")
    assert status == f"{len(rules.filter(has=[PRODUCTS[0], PRODUCTS[2]]))} of {len(rules)} rules"
