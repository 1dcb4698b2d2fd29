import json
import shlex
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
# The first and the last column of pixels that have a colour, in m. The ruler of 10 m gives the scale.
FIND_BODIES = """canvas => {
  const offscreen = new OffscreenCanvas(canvas.width, canvas.height);
  const copy = offscreen.getContext("2d", { willReadFrequently: true });
  copy.drawImage(canvas, 0, 0);
  const span = (colour, top, height) => {
    const { data } = copy.getImageData(0, top, canvas.width, height);
    const columns = [];
    for (let i = 0; i < data.length; i += 4)
      if (data[i] * 65536 + data[i + 1] * 256 + data[i + 2] === colour) columns.push((i / 4) % canvas.width);
    return columns.length ? [Math.min(...columns), Math.max(...columns) + 1] : null;
  };
  const { data } = copy.getImageData(10, canvas.height - 8, canvas.width - 10, 1);
  const metre = data.findIndex((value, i) => i % 4 === 0 && value !== 0xaa) / 4 / 10;
  const colours = { lead: 0xe69f00, ego: 0x3d9be0, second: 0x7ddc3a };
  const found = Object.entries(colours).map(([name, colour]) => [name, span(colour, 0, canvas.height)]);
  const drawn = found.filter(([, ends]) => ends);
  return Object.fromEntries(drawn.map(([name, ends]) => [name, ends.map((x) => x / metre)]));
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE])


@pytest.fixture
def report(cli, browser):
    """Opens a command's report. Any console message, error, dialog or request fails the test."""
    page, trouble = browser.new_page(offline=True, has_touch=True), []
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


def drawn_clearances(page, canvas="#birdseye"):
    bodies = page.eval_on_selector(canvas, FIND_BODIES)
    return [bodies["lead"][0] - bodies[name][1] for name in ("ego", "second") if name in bodies]


def clearance_readouts(page):
    return page.locator("#charts .chart").first.locator(".legend b:visible").all_inner_texts()[::2]


def test_the_scrubber_the_cars_and_the_plots_share_one_clock(report):
    page = report("--mode", "run", "--scenario", "emergency", "--duration", 10)
    cursor, seen = page.locator("#charts .cursor").first, []
    for t in (1, 9):
        scrub(page, t)
        clearance = float(page.inner_text("#charts .legend b"))
        seen.append((clearance, float(cursor.get_attribute("x1"))))
    (long, early), (short, late) = seen
    assert short < 12 and long == pytest.approx(20.75, abs=1) and late > early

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
    assert "Failed" in page.inner_text(".verdict") and page.inner_text(".cause") in page.inner_text("#status")
    assert "the ego collided with car 1" in page.inner_text(".cause")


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
    page.fill("#search", "python")
    assert page.inner_text("#no-match") == "No case matches “python”."
    page.fill("#search", "decel")
    assert page.is_hidden("#no-match")
    row = page.locator("#cases tbody tr:visible")
    row.get_by_text("overlay").click()
    readouts = clearance_readouts(page)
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


def test_an_overlay_draws_each_clearance_as_it_is_read_out_and_other_traffic_apart(report):
    lead = {"clearance": 10, "speed": 12, "events": [{"at": 0.5, "speed": 6, "rate": 4}]}
    Path("s.yaml").write_text(json.dumps({"duration": 3, "ego": {"speed": 12}, "vehicles": [lead]}))
    varied = "--vary lead_distance=12,20 --vary vehicles.0.speed=0,12"
    page = report("--mode", "eval", "--scenario", "s.yaml", "--controller", "idm", *varied.split())
    page.select_option("#which", label="✓ lead_distance=12.0, vehicles.0.speed=12")
    page.select_option("#overlay", label="overlay lead_distance=20.0, vehicles.0.speed=12")
    assert page.is_hidden("#second-birdseye")
    for t in (0, 1.27, 2.95):
        scrub(page, t)
        near, far = map(float, clearance_readouts(page))
        assert far > near + 2 and drawn_clearances(page) == pytest.approx([near, far], abs=0.25)
    assert page.locator("[data-metric=min_clearance]:visible").count() == 2
    for chart in page.locator("#charts .chart").all():
        assert [name[:18] for name in chart.locator(".run").all_inner_texts()] == [
            "lead_distance=12.0",
            "lead_distance=20.0",
        ]

    page.select_option("#which", label="✕ lead_distance=12.0, vehicles.0.speed=0")
    page.select_option("#overlay", label="overlay lead_distance=20.0, vehicles.0.speed=12")
    assert "traffic differs" in page.inner_text("#apart")
    scrub(page, 0.3)
    drawn = drawn_clearances(page) + drawn_clearances(page, "#second-birdseye")
    assert drawn == pytest.approx([*map(float, clearance_readouts(page))], abs=0.25)
    scrub(page, 2.9)  # the first run has ended in a collision
    cursors = {cursor.get_attribute("x1") for cursor in page.locator("#charts .cursor").all()}
    assert clearance_readouts(page)[0] == "ended" and len(cursors) == 1


def test_each_failure_of_a_sweep_has_a_replay_a_name_and_a_command(report, cli):
    Path("s.yaml").write_text("{duration: 1, ego: {speed: 20}, vehicles: [{clearance: 30, speed: 0}]}")
    varied = "--vary lead_distance=60,50,12,10,8,6 --vary headway=1,1.2,1.4,1.6,1.8"
    page = report("--mode", "eval", "--scenario", "s.yaml", "--controller", "idm", *varied.split())
    rows = page.locator("#cases tbody tr")
    cells = rows.evaluate_all("rows => rows.map((row) => row.cells[1].innerText)")
    assert [("✕" in cell, "replay" in cell) for cell in cells[:20]] == [(True, True)] * 20
    assert all("✓" in cell for cell in cells[20:]) and rows.locator("code").count() == 30
    names = rows.locator("td:first-child span").all_inner_texts()
    assert len({*names}) == 30 and page.inner_text(".verdict a") in names
    assert not page.locator(".cards").count()

    row = rows.filter(has_not_text="replay").last
    row.get_by_text("command").click()
    (again,) = cli(*shlex.split(row.locator("code").inner_text())[1:], "--json").runs
    assert row.locator(".badge").inner_text() == f"✓ {again['min_clearance']:.2f} m"

    page.set_viewport_size({"width": 390, "height": 800})
    rows.nth(19).get_by_text("replay").click()
    heading = page.locator("[data-run]:visible h3")
    assert heading.inner_text().endswith(names[19]) and heading.evaluate(
        "e => e.scrollWidth <= e.clientWidth"
    )


def test_on_a_phone_weathers_are_named_and_scrolling_leaves_the_replay_alone(report):
    page = report(
        "--mode", "eval", "--scenario", "constant", "--controller", "idm", "--duration", 2, "--weather-all"
    )
    weathers = ["ClearNoon", "HardRainNoon", "ClearNight"]
    assert page.locator("#which option").all_inner_texts() == [f"✓ {name}" for name in weathers]
    assert "(ClearNoon)" in page.inner_text(".verdict")

    page.set_viewport_size({"width": 390, "height": 800})
    touch = page.context.new_cdp_session(page)

    def swipe(selector, dx, dy):
        scrub(page, 0)
        page.locator(selector).first.evaluate("e => e.scrollIntoView({block: 'center'})")
        box = page.locator(selector).first.bounding_box()
        for step, kind in enumerate(["touchStart", "touchMove", "touchMove", "touchMove", "touchEnd"]):
            finger = {"x": 150 + dx * step, "y": box["y"] + box["height"] / 2 + dy * step}
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger] * (step < 4)})
        return float(page.input_value("#scrubber"))

    for selector in ("#charts .chart > svg", "#slider"):
        assert swipe(selector, 30, 0) > swipe(selector, 0, 0) > swipe(selector, 3, -30) == 0


@pytest.mark.slow
def test_a_suite_has_a_map_for_each_controller(report):
    page = report("--mode", "eval", "--suite", "ncap", "--sample", 5, "--controller", "classic,idm")
    assert page.locator("table.map").count() == 2 and page.locator(".map td[title]").count() == 10


@pytest.mark.slow
def test_a_ranking_leads_to_each_files_feedback_and_back(report, cli):
    Path("class").mkdir()
    for name, answer in (("张 #1", "0"), ("broken", "print('<b>hi</b>') / 0")):
        Path(f"class/{name}.py").write_text(f"class C:\n    def accel(self, now):\n        return {answer}\n")
    page = report("--mode", "eval", "--scenario", "all", "--duration", 7, "--controller", "class")
    page.click("#ranking a")
    assert "Collisions that the reference driver avoids" in page.inner_text("#faults")
    assert page.title() == "张 #1" and "reference driver" in page.locator("#terms dt").all_inner_texts()
    page.click("#back")
    page.click("#errors a")
    assert "TypeError" in page.inner_text(".verdict") and "<b>hi</b>" in page.inner_text("pre")
    assert "TypeError" in cli(*shlex.split(page.inner_text("code"))[1:]).err and page.is_visible("#back")


def test_a_radar_log_has_a_replay_without_a_truth(report):
    Path("radar.csv").write_text(
        "t,x,y,v_rel\n" + "".join(f"{9 + n / 20},{20 - n / 10},0,-2\n" for n in range(60))
    )
    Path("ego.csv").write_text("t,speed\n9,15\n12,15\n")
    page = report("--mode", "replay", "--radar-log", ".")
    scrub(page, 2)
    assert float(page.inner_text("#charts span:has-text('estimated') b")) == pytest.approx(16, abs=1)
    assert "true" not in page.inner_text("#replay") and "no verdict" in page.inner_text("#results")
    page.get_by_role("button", name="Hardest braking").click()
    at, decel = page.locator("#braking b").all_inner_texts()
    assert at == page.inner_text("#clock") and f"asked for -{decel[:4]}" in page.inner_text("#charts")
    assert "for the lead" in page.inner_text("#braking") and page.locator("#charts .hardest").count()
