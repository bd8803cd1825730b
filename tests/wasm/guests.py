"""Builds guests, and runs them in hosts."""

import http.server
import json
import os
import queue
import signal
import subprocess
import threading
from functools import partial
from pathlib import Path

from harness import REPOSITORY, FluoroTest

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
HOSTS = HERE / "hosts"
# Where install-tools puts them.
TOOLS = REPOSITORY / "build" / "wasm-tools"
PACKAGES = TOOLS / "node_modules"
WASMER = TOOLS / "conda" / "bin" / "wasmer"
ENGINES = {"node": "node", "wasmer": WASMER, "wasmtime": HOSTS / "wasmtime.mjs"}

WABT_FEATURES = ["--enable-exceptions", "--enable-tail-call", "--enable-threads"]
CHROMIUM = [
    "chromium",
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class PageServer(http.server.SimpleHTTPRequestHandler):
    """Serves a folder, and takes the files that a page puts."""

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()
        self.server.received.put((self.path.lstrip("/"), body))

    def log_message(self, *_):
        pass


class GuestTest(FluoroTest):
    def compile(self, source, *flags, output="prog.wasm"):
        """Linking with -O would run wasm-opt, which inlines and drops the names."""
        compiler = ["clang++" if source.endswith(".cpp") else "clang", "--target=wasm32-wasi"]
        self.execute(*compiler, "-O1", "-fno-exceptions", *flags, "-c", PROGRAMS / source)
        self.execute(*compiler, Path(source).with_suffix(".o"), "-o", output)

    def assemble(self, source, output="prog.wasm"):
        self.execute("wat2wasm", *WABT_FEATURES, "--debug-names", PROGRAMS / source, "-o", output)

    def assemble_text(self, text, *flags):
        self.execute("wat2wasm", *WABT_FEATURES, *flags, "-", "-o", "prog.wasm", stdin=text)

    def instrument(self, module, *options, output="traced.wasm", validate=True):
        done = self.fluoro("wasm", module, "-o", output, "--javascript", "fluoro", *options)
        if validate:
            self.execute("wasm-validate", *WABT_FEATURES, output)
        return done

    def host(self, script, *arguments):
        """Runs a script of hosts/ beside the JavaScript that fluoro wrote, and gives its JSON."""
        (self.folder / script).write_bytes((HOSTS / script).read_bytes())
        return json.loads(self.execute("node", script, *arguments).stdout)

    def browse(self, page):
        """Opens a page of the test's folder, keeps the files that it puts, and gives its result."""
        handler = partial(PageServer, directory=self.folder)
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            server.received = queue.Queue()
            threading.Thread(target=server.serve_forever, daemon=True).start()
            address = f"http://127.0.0.1:{server.server_port}/{page}"
            browser = subprocess.Popen(
                [*CHROMIUM, f"--user-data-dir={self.folder / 'profile'}", address],
                env={**self.environment, "TMPDIR": str(self.folder)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            try:
                while True:
                    name, body = server.received.get(timeout=self.time_limit)
                    if name == "result":
                        return json.loads(body)
                    (self.folder / Path(name).name).write_bytes(body)
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
                browser.wait()
                server.shutdown()

    def assert_whole(self, *arguments):
        info = self.query("info", "--verify", *arguments)
        self.assertEqual((info["complete"], info["lost_events"]), (True, 0))
        return info

    def timeline(self, *arguments):
        """The calls in order, as in `f(g h(i)) j`."""
        exported = self.fluoro("export", *arguments, "--format", "chrome", "-o", "-").stdout
        marks = {"B": "{name}(", "E": ") "}
        events = json.loads(exported)["traceEvents"]
        text = "".join(marks.get(event["ph"], "").format(**event) for event in events)
        return text.replace("()", "").replace(" )", ")").strip()
