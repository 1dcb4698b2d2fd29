import io
import string
from pathlib import Path

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager, get_data_path
from matplotlib.figure import Figure

from carla_nn_car_following.report import fonts
from carla_nn_car_following.support.warnings import collected_warnings

pytestmark = pytest.mark.filterwarnings("error:Glyph")

CHINESE, TITLE = "前车急刹", "nn in 前车急刹"


@pytest.fixture(autouse=True)
def afresh():
    fonts._installed_fallbacks.cache_clear()
    fonts._say_once.cache_clear()
    yield
    fonts._installed_fallbacks.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Hides the system's fonts, and installs made-up ones that matplotlib has not listed yet."""
    manager = font_manager.fontManager
    own = [font for font in manager.ttflist if Path(font.fname).is_relative_to(get_data_path())]
    monkeypatch.setattr(manager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [*map(str, tmp_path.glob("*.ttf"))])
    (tmp_path / "damaged.ttf").write_text("no font")

    def add(family, letters):
        builder, names = FontBuilder(1000), [".notdef", "blank"]
        builder.setupGlyphOrder(names)
        builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "blank"))
        builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in names})
        builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
        builder.setupHorizontalHeader(ascent=800, descent=-200)
        builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": "MadeUp"})
        builder.setupOS2()
        builder.setupPost()
        builder.save(tmp_path / f"{family}.ttf")

    manager._findfont_cached.cache_clear()
    yield add
    manager._findfont_cached.cache_clear()


def drawn(name):
    figure = Figure(figsize=(2, 1))
    text = figure.text(0, 0, **fonts.plain_text(name))
    figure.savefig(io.BytesIO())
    return text.get_text()


@pytest.mark.skipif(not fonts.FALLS_BACK, reason="matplotlib falls back to other fonts from 3.6 on")
def test_a_font_without_latin_letters_gives_only_the_chinese_ones(install, caplog):
    install("Droid Sans Fallback", CHINESE)
    assert drawn(TITLE) == TITLE and not caplog.records


def test_without_fallback_the_latin_letters_are_kept(install, monkeypatch):
    monkeypatch.setattr(fonts, "FALLS_BACK", False)
    install("Droid Sans Fallback", CHINESE)
    assert [drawn(TITLE), drawn(CHINESE)] == ["nn in ????", "????"]


def test_a_font_with_both_scripts_serves_every_matplotlib(install, caplog):
    install("WenQuanYi Micro Hei", CHINESE + string.printable)
    assert drawn(TITLE) == TITLE and not caplog.records


def test_without_a_chinese_font_that_is_said_once(install, caplog):
    with collected_warnings() as warnings:
        assert [drawn("a 急刹"), drawn("前 $^$")] == ["a ??", r"? \$^\$"]
    assert len(caplog.records) == 1 and "fonts-wqy-microhei" in caplog.text and not warnings


def test_the_fonts_of_this_system_draw_a_chinese_name():
    unusable = {"Yu Gothic", "Malgun Gothic", *([] if fonts.FALLS_BACK else ["Droid Sans Fallback"])}
    if not {*fonts._installed_fallbacks()} - unusable:
        pytest.skip("no Chinese font is installed that this matplotlib can use")
    assert drawn(TITLE) == TITLE
