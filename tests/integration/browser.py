"""Opens a page in Chromium and returns its DOM.

Ubuntu has Chromium only as a snap. There the same engine comes from Qt, and the system's Python runs this file.
"""

import os
import shutil
import subprocess
import sys

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0)),
]


def dom_of(page, scratch):
    chromium = shutil.which("chromium", path="/usr/bin")
    command = [chromium, "--headless", *FLAGS, f"--user-data-dir={scratch}", "--dump-dom"]
    environment = {"HOME": str(scratch), "QT_QPA_PLATFORM": "offscreen", "QTWEBENGINE_CHROMIUM_FLAGS": " ".join(FLAGS)}
    return subprocess.run(
        [*(command if chromium else ["/usr/bin/python3", __file__]), page.as_uri()],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    ).stdout


def print_with_qt(url):
    from PyQt6.QtCore import QUrl
    from PyQt6.QtWebEngineCore import QWebEnginePage
    from PyQt6.QtWidgets import QApplication

    application = QApplication(["browser"])
    page = QWebEnginePage()
    page.loadFinished.connect(lambda _: page.toHtml(lambda html: (print(html), application.quit())))
    page.load(QUrl(url))
    application.exec()


if __name__ == "__main__":
    print_with_qt(sys.argv[1])
