from carla_nn_car_following.support.release import source_fingerprint


def test_the_fingerprint_follows_the_source_but_not_its_place_or_line_endings(tmp_path):
    def fingerprint(folder, files):
        for name, content in files.items():
            (path := tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return source_fingerprint(tmp_path / folder)

    files = {"a.py": b"a = 1\n", "car/b.yaml": b"b: 1\n"}
    clutter = {"__pycache__/a.pyc": b"x", ".ipynb_checkpoints/a.py": b"x", "models/control.npz": b"x"}
    windows = {name: content.replace(b"\n", b"\r\n") for name, content in files.items()}
    original = fingerprint("linux", files)
    assert fingerprint(".venv/windows", windows | clutter) == original
    for number, name in enumerate([*files, "new.py"]):
        assert fingerprint(str(number), files | {name: b"edited\n"}) != original
