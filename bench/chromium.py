"""Drives headless Chromium through its debugging pipe, for the tests and the benchmark."""

import base64
import fcntl
import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

# Only there to end a hang.
TIME_LIMIT_SECONDS = 120
# Chromium reads commands from the first, and writes to the second.
PIPE_DESCRIPTORS = (3, 4)
SHIFT, CONTROL = 8, 2
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
IS_AT_REST = """['timeline', 'lower'].every(
    (id) => document.getElementById(id)?.ariaBusy === 'false')"""


class Browser:
    """One tab. `events` gathers all that it tells unasked."""

    def __init__(self, folder: Path, width: int = 1400, height: int = 860) -> None:
        theirs_in, self.commands = os.pipe()
        self.replies, theirs_out = os.pipe()

        def place_pipes() -> None:
            moved = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in (theirs_in, theirs_out)]
            for fd, place in zip(moved, PIPE_DESCRIPTORS, strict=True):
                os.dup2(fd, place)

        self.process = subprocess.Popen(
            ["chromium", *FLAGS, f"--user-data-dir={folder}/chromium", "about:blank"],
            env={**os.environ, "HOME": str(folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            close_fds=False,
            preexec_fn=place_pipes,  # noqa: PLW1509
            start_new_session=True,
        )
        os.close(theirs_in)
        os.close(theirs_out)
        self.unread = b""
        self.count = 0
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def resize(self, width: int, height: int) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.commands)
        os.close(self.replies)

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            is_ready = select.select([self.replies], [], [], TIME_LIMIT_SECONDS)[0]
            if not is_ready or not (more := os.read(self.replies, 1 << 20)):
                raise RuntimeError("Chromium does not answer")
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def call(self, method: str, **params: Any) -> Any:
        self.count += 1
        command = {"id": self.count, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            self.events.append(message)
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def evaluate(self, script: str) -> Any:
        done = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in done:
            raise RuntimeError(f"{script}: {done['exceptionDetails']}")
        return done["result"].get("value")

    def wait_for(self, script: str) -> Any:
        deadline = time.monotonic() + TIME_LIMIT_SECONDS
        while not (value := self.evaluate(script)):
            if time.monotonic() > deadline or self.problems():
                raise RuntimeError(f"never true: {script}; {self.problems()}")
            time.sleep(0.02)
        return value

    def settle(self) -> None:
        self.wait_for(IS_AT_REST)

    def load(self, url: str) -> None:
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=url)

    def open(self, url: str) -> None:
        self.load(url)
        self.settle()

    def problems(self) -> list[Any]:
        """Exceptions, dialogs, and errors such as what the page's policy had to block."""
        kinds = ("Runtime.exceptionThrown", "Page.javascriptDialogOpening", "Log.entryAdded")
        return [
            event["params"]
            for event in self.events
            if event.get("method") in kinds
            and event["params"].get("entry", {}).get("level", "error") == "error"
        ]

    def requests(self) -> list[str]:
        sent = [e for e in self.events if e.get("method") == "Network.requestWillBeSent"]
        return [event["params"]["request"]["url"] for event in sent]

    def texts(self, selector: str) -> Any:
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map((found) => found.textContent)")

    def box(self, selector: str) -> Any:
        found = f"document.querySelector({json.dumps(selector)})"
        self.wait_for(f"Boolean({found})")
        self.evaluate(f"{found}.scrollIntoView({{block: 'nearest'}})")
        return self.evaluate(f"{found}.getBoundingClientRect().toJSON()")

    def mouse(self, kind: str, x: float, y: float, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def click_at(self, x: float, y: float) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, x, y, button="left", clickCount=1)

    def click(self, selector: str) -> None:
        box = self.box(selector)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def drag(self, left: float, right: float, y: float) -> None:
        self.mouse("mousePressed", left, y, button="left", clickCount=1)
        self.mouse("mouseMoved", right, y, button="left", buttons=1)
        self.mouse("mouseReleased", right, y, button="left", clickCount=1)

    def press(self, key: str, modifiers: int = 0) -> None:
        code = f"Key{key.upper()}" if len(key) == 1 and key.isalpha() else key
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, code=code, modifiers=modifiers)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
