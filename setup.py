from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "carla_nn_car_following"

# CARLA has wheels for these platforms only, and no source release.
HAS_CARLA = (
    "python_version < '3.13' and (sys_platform == 'linux' and platform_machine == 'x86_64'"
    " or sys_platform == 'win32' and platform_machine == 'AMD64')"
)

# Each is a package of Ubuntu 22.04 with a rosdep key, and is listed in package.xml too.
CORE = [
    *("numpy>=1.21", "scipy>=1.8", "pandas", "matplotlib>=3.5", "Pillow", "Jinja2"),
    *("PyYAML", "lxml>=4.8", "psutil", "tabulate", "tqdm"),
]
EXTRAS = {
    "carla": [f"carla>=0.9.15,<=0.9.16; {HAS_CARLA}"],
    "bag": ["rosbags>=0.11"],
    "mpc": ["daqp>=0.7"],
    "falsify": ["cmaes"],
    "gym": ["gymnasium>=1.1"],
    "onnx": ["onnx", "onnxruntime"],
    "dask": ["dask[distributed]"],
}
FEATURES = [needed for name, extra in EXTRAS.items() if name != "carla" for needed in extra]
EXTRAS["test"] = ["pytest", "pytest-xdist", "hypothesis", "msgpack", "playwright", *FEATURES]
EXTRAS["bench"] = ["libsumo", "highway-env"]
EXTRAS["lint"] = ["ruff", "mypy", "import-linter", "types-PyYAML", "types-tabulate", "types-tqdm"]

# The shipped nets go inside the installed package, so that they are found from any directory.
# colcon's --symlink-install runs this file where there are none; its links lead back to the checkout's.
MODELS = {f"{PACKAGE}.models": "models"} if Path("models").is_dir() else {}

setup(
    name=PACKAGE,  # setup.cfg takes the version from the package
    description="An adaptive cruise control made of three small NumPy networks, for CARLA and ROS 2",
    license="MIT",
    python_requires=">=3.10",
    packages=[*find_packages(include=[PACKAGE, f"{PACKAGE}.*"]), *MODELS],
    package_dir=MODELS,
    package_data={
        "": ["*.yaml", "*/*.yaml"],
        f"{PACKAGE}.report": ["templates/*"],
        f"{PACKAGE}.models": ["perception.npz", "control.npz", "selector.npz", "mpc/control.npz"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/config", ["config/params.yaml", "config/acc.rviz"]),
        (f"share/{PACKAGE}/launch", ["launch/main.launch.py"]),
    ],
    install_requires=CORE,
    extras_require=EXTRAS,
    entry_points={
        "console_scripts": [
            f"carla-acc = {PACKAGE}.cli.main:main",
            f"acc_scene_node = {PACKAGE}.ros.main:scene",
            f"acc_controller_node = {PACKAGE}.ros.main:controller",
        ]
    },
    zip_safe=False,
)
