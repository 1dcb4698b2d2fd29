"""The advice that errors give."""

import sys
import sysconfig

import pytest

from carla_nn_car_following.support.errors import InputError, import_extra


@pytest.mark.parametrize(("in_venv", "flagged"), [(False, True), (True, False)])
def test_the_install_advice_works_where_the_system_manages_python(monkeypatch, tmp_path, in_venv, flagged):
    (tmp_path / "EXTERNALLY-MANAGED").touch()
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path))
    monkeypatch.setattr(sys, "base_prefix", "elsewhere" if in_venv else sys.prefix)
    with pytest.raises(InputError, match=r"pip install .*'\.\[bag\]'") as caught:
        import_extra("no_such_module", "bag")
    assert ("--break-system-packages" in str(caught.value)) == flagged
