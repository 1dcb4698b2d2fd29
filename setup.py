from setuptools import find_packages, setup

PACKAGE = "carla_nn_car_following"

EXTRAS = {
    "carla": ["carla==0.9.16"],
    "test": ["pytest", "hypothesis", "msgpack"],
    "lint": ["ruff", "mypy", "import-linter", "types-PyYAML", "types-tqdm"],
}

setup(
    name=PACKAGE,
    version="0.1.0",
    description="An adaptive cruise control made of two small NumPy networks, for CARLA and ROS 2",
    license="MIT",
    python_requires=">=3.10",
    # The shipped nets go inside the installed package, so that they are found from any directory.
    packages=[*find_packages(include=[PACKAGE, f"{PACKAGE}.*"]), f"{PACKAGE}.models"],
    package_dir={f"{PACKAGE}.models": "models"},
    package_data={
        f"{PACKAGE}.scenario": ["standard/*.yaml"],
        f"{PACKAGE}.models": ["perception.npz", "control.npz"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/config", ["config/params.yaml"]),
    ],
    install_requires=["numpy>=1.21", "matplotlib>=3.5", "PyYAML", "tqdm", "pandas", "Jinja2", "Pillow"],
    extras_require=EXTRAS,
    entry_points={"console_scripts": [f"carla-acc = {PACKAGE}.cli.main:main"]},
    zip_safe=False,
)
