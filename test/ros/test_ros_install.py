"""What colcon installed, used from another folder."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = "carla_nn_car_following"
WHERE = f"import {PACKAGE}.support.files as files; print(files.__file__, files.shipped('models'), sep='\\n')"


def data_in(folder):
    files = (
        file
        for file in folder.rglob("*")
        if file.is_file() and file.suffix not in (".py", ".pyc", ".nbi", ".nbc")
    )
    return {file.relative_to(folder) for file in files}


def test_installed_package_holds_every_data_file(prefix, spawn):
    asking = spawn(sys.executable, "-c", WHERE)
    assert asking.ended() == 0
    module, models = map(Path, asking.said.splitlines())
    assert data_in(ROOT / PACKAGE) <= data_in(module.parents[1])
    names = "perception.npz", "control.npz", "selector.npz"
    nets = {net for net in data_in(ROOT / "models") if net.name in names}
    assert len(nets) >= 3 and nets <= data_in(models)
    for shared in ("launch/main.launch.py", "config/params.yaml", "config/acc.rviz"):
        assert (prefix / "share" / PACKAGE / shared).read_text() == (ROOT / shared).read_text()
