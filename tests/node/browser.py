"""Opens a sleeping preview in Chromium: `browser.py URL PROXY_ADDRESS`. The toolset `browser` has its libraries."""

import shutil
import sys

from playwright.sync_api import expect, sync_playwright
from support import DEADLINE


def main(url: str, proxy: str) -> None:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is missing. On Debian, run: apt-get install chromium"
    # Every name leads to the proxy, so the browser needs no DNS, and reaches nothing else.
    options = [f"--host-resolver-rules=MAP * {proxy}", "--no-proxy-server", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=options, timeout=DEADLINE * 1000)
        # The proxy has made up its certificate.
        page = browser.new_context(ignore_https_errors=True).new_page()
        page.set_default_timeout(DEADLINE * 1000)
        bare = url.partition("?")[0]

        page.goto(bare)
        expect(page.get_by_role("heading")).to_have_text("This route needs its token")

        waking = page.goto(url, wait_until="commit")
        assert waking and (waking.status, waking.url) == (503, bare), waking
        expect(page.get_by_role("heading")).to_have_text("Waking up", timeout=DEADLINE * 1000)
        expect(page.get_by_role("heading")).to_have_text("Hello from a sandbox", timeout=DEADLINE * 1000)

        assert page.url == bare, page.url
        assert page.evaluate("document.cookie") == ""
        assert page.evaluate("fetch('/index.html').then(reply => reply.status)") == 200


if __name__ == "__main__":
    main(*sys.argv[1:])
