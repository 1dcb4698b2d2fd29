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
    page.on(
        "request", lambda request: request.url.startswith(Path.cwd().as_uri()) or trouble.append(request.url)
    )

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
        clearance = float(page.inner_text("#charts .legend b"))
        seen.append(
            (page.eval_on_selector("canvas", FIND_LEAD), clearance, float(cursor.get_attribute("x1")))
        )
    (far, long, early), (near, short, late) = seen
    assert near < far - 0.1 and short < 12 and long == pytest.approx(20.75, abs=1) and late > early

    page.locator("#charts .chart > svg").first.click(position={"x": (early + late) / 2, "y": 50})
    assert float(page.input_value("#scrubber")) == pytest.approx(5, abs=0.1)
    page.select_option("#pace", "30")
    page.click("#play")
    sync_api.expect(page.locator("#clock")).to_have_text("9.95 s", timeout=30_000)
    sync_api.expect(page.locator("#play")).to_have_text("Play")


def test_names_stay_text_and_a_collision_is_named(report):
    Path("s.yaml").write_text(json.dumps({"name": NAME, "vehicles": [{"clearance": 9, "speed": 0}]}))
    page = report("--mode", "run", "--scenario", "s.yaml")
    assert page.inner_text("h1") == page.title() == f"nn in {NAME}"
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert "Failed" in page.inner_text(".verdict") and "collision at" in page.inner_text("#status")


def test_the_plots_and_the_status_tell_who_drove(report):
    blackout = {"type": "blackout", "at": 1, "over": 1.5}
    ego = {"speed": 20, "events": [{"at": 5, "cancel": True}]}
    scenario = {"duration": 6, "ego": ego, "vehicles": [{"clearance": 25, "speed": 20}], "faults": [blackout]}
    Path("s.yaml").write_text(json.dumps(scenario))
    page = report("--mode", "run", "--scenario", "s.yaml")
    assert page.locator("#charts rect.reason").count() and page.locator("#charts rect.takeover").count()
    for t, words in ((2.2, "Take over: radar"), (5.5, "ACC: standby")):
        scrub(page, t)
        assert words in page.inner_text("#status")


def test_two_controllers_from_verdict_to_overlay_and_back(report):
    page = report("--mode", "eval", "--scenario", "all", "--duration", 7, "--controller", "classic,idm")
    tile = page.locator(".verdict").last
    least, link = tile.locator(".least").inner_text(), tile.locator(".button")
    link.focus()
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "play"
    assert link.inner_text().endswith(page.inner_text("#clock")) and "closest" in page.inner_text("#status")
    assert least == page.inner_text("#charts .legend b") + " m"
    assert least == page.inner_text("[data-run]:visible [data-metric=min_clearance]")
    assert "--controller idm" in page.inner_text("code:visible")
    first = page.input_value("#which")

    assert page.locator("#cases tbody tr").count() == 4
    page.fill("#search", "decel")
    row = page.locator("#cases tbody tr:visible")
    row.get_by_text("overlay").click()
    readouts = page.locator("#charts .chart").first.locator("b").all_inner_texts()
    assert f"{readouts[0]} m" in row.inner_text() and readouts[-1] not in (readouts[0], "none")
    assert page.input_value("#which") != first and page.is_visible("#ghost-key")
    page.reload()
    assert "decelerate" in page.inner_text("code:visible") and page.is_visible("#ghost-key")
    page.go_back()
    sync_api.expect(page.locator("#which")).to_have_value(first)
    assert least == page.inner_text("#charts .legend b") + " m" and page.is_hidden("#ghost-key")

    page.set_viewport_size({"width": 360, "height": 740})
    cut_off = "[...document.querySelectorAll('html, .fitted')].some(e => e.scrollWidth > e.clientWidth)"
    sync_api.expect(page.locator("#results .cards").first).to_be_visible()
    assert not page.evaluate(cut_off)
    scrubber = page.locator("#scrubber").bounding_box()
    assert scrubber["width"] > 300 and scrubber["height"] >= 44


@pytest.mark.slow
def test_a_suite_has_a_map_for_each_controller(report):
    page = report("--mode", "eval", "--suite", "ncap", "--sample", 5, "--controller", "classic,idm")
    assert page.locator("table.map").count() == 2 and page.locator(".map td[title]").count() == 10


@pytest.mark.slow
def test_a_ranking_leads_to_each_files_feedback(report):
    Path("class").mkdir()
    for name, answer in (("张 #1", "0"), ("broken", "print('<b>hi</b>') / 0")):
        Path(f"class/{name}.py").write_text(f"class C:\n    def accel(self, now):\n        return {answer}\n")
    page = report("--mode", "eval", "--scenario", "all", "--duration", 7, "--controller", "class")
    page.click("#ranking a")
    assert "collisions that the reference driver survives" in page.inner_text("#faults")
    page.go_back()
    page.click("#errors a")
    assert "TypeError" in page.inner_text(".verdict") and "<b>hi</b>" in page.inner_text("pre")


def test_a_radar_log_has_a_replay_without_a_truth(report):
    Path("radar.csv").write_text(
        "t,x,y,v_rel\n" + "".join(f"{9 + n / 20},{30 - n / 10},0,-2\n" for n in range(60))
    )
    Path("ego.csv").write_text("t,speed\n9,15\n12,15\n")
    page = report("--mode", "replay", "--radar-log", ".")
    scrub(page, 2)
    assert float(page.inner_text("#charts .legend b")) == pytest.approx(26, abs=1)
    assert "true" not in page.inner_text("#replay") and "no verdict" in page.inner_text("#results")
