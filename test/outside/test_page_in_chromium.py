import json
import shutil
from pathlib import Path

import pytest

sync_api = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the test extra")

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NAME = '</script><script>alert("x")</script><img src=x>'
# The middle of the pixels that have the true lead's colour, as a share of the canvas's width.
FIND_LEAD = """canvas => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const columns = [];
  for (let i = 0; i < data.length; i += 4)
    if (data[i] === 0xe6 && data[i + 1] === 0x9f && data[i + 2] === 0) columns.push((i / 4) % canvas.width);
  return columns.reduce((a, b) => a + b) / columns.length / canvas.width;
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE])


@pytest.fixture
def report(cli, browser):
    """Opens a command's report. Any console message, error, dialog or request fails the test."""
    page, trouble = browser.new_page(offline=True), []
    address = Path("r.html").resolve().as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(str(what)))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))

    def opened(*flags):
        assert cli(*flags, "--report", "r.html").status == 0
        page.goto(address)
        return page

    yield opened
    page.close()
    assert not trouble


def scrub(page, t):
    page.fill("#scrubber", str(t))


def test_the_scrubber_the_cars_and_the_plots_share_one_clock(report):
    page = report("--mode", "run", "--scenario", "emergency", "--duration", 10)
    cursor, seen = page.locator("#charts .cursor").first, []
    for t in (1, 9):
        scrub(page, t)
        true_gap = float(page.inner_text("#charts .legend b"))
        seen.append((page.eval_on_selector("canvas", FIND_LEAD), true_gap, float(cursor.get_attribute("x1"))))
    (far, long_gap, early), (near, short_gap, late) = seen
    assert near < far - 0.1 and short_gap < 16 and long_gap == pytest.approx(25, abs=1) and late > early

    page.locator("#charts .chart > svg").first.click(position={"x": (early + late) / 2, "y": 50})
    assert float(page.input_value("#scrubber")) == pytest.approx(5, abs=0.1)
    page.select_option("#pace", "30")
    page.click("#play")
    sync_api.expect(page.locator("#clock")).to_have_text("9.9 s", timeout=30_000)
    sync_api.expect(page.locator("#play")).to_have_text("Play")


def test_names_stay_text_and_a_collision_is_named(report):
    Path("s.yaml").write_text(json.dumps({"name": NAME, "vehicles": [{"clearance": 9, "speed": 0}]}))
    page = report("--mode", "run", "--scenario", "s.yaml")
    assert page.inner_text("h1") == page.title() == f"nn in {NAME}"
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert "Failed" in page.inner_text(".verdict") and "collision at" in page.inner_text("#status")


@pytest.mark.slow
def test_the_plots_mark_where_the_supervisor_drove(report):
    blackout = {"type": "blackout", "at": 1, "over": 1}
    scenario = {"duration": 5, "vehicles": [{"clearance": 25, "speed": 20}], "faults": [blackout]}
    Path("s.yaml").write_text(json.dumps(scenario))
    assert report("--mode", "run", "--scenario", "s.yaml").locator("#charts rect.spell").count() >= 4


@pytest.mark.slow
def test_a_suite_fits_a_phone_and_its_worst_cases_play(report):
    page = report("--mode", "eval", "--suite", "ncap", "--sample", 5, "--controller", "classic,idm")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.locator("table.map").count() == 2 and page.locator(".map td[title]").count() == 10
    page.locator("[data-replay]").last.click()
    assert page.input_value("#which") == "7" and page.inner_text("#play") == "Pause"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
