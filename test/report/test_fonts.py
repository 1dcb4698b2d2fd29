import pytest
from matplotlib import font_manager

from carla_nn_car_following.report import fonts


@pytest.fixture(autouse=True)
def afresh():
    yield
    fonts._best_font.cache_clear()
    fonts._say_once.cache_clear()


def test_a_chinese_name_is_drawn_in_a_font_that_has_it(caplog):
    if all(fonts._missing(path, "急") for path in font_manager.findSystemFonts()):
        pytest.skip("no Chinese font is installed")
    text = fonts.plain_text("nn in 前车急刹")
    assert text["s"] == "nn in 前车急刹" and not caplog.records
    assert font_manager.get_font(text["fontproperties"].get_file()).get_char_index(ord("刹"))


def test_without_such_a_font_that_is_said_once(caplog, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert [fonts.plain_text(name)["s"] for name in ("a 急刹", "前 $5")] == ["a ??", r"? \$5"]
    assert len(caplog.records) == 1 and "fonts-wqy-microhei" in caplog.text
