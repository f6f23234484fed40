"""Build the package from settings.ini, the one place for the version and the requirements."""

from configparser import ConfigParser

from setuptools import find_packages, setup

config = ConfigParser(default_section="none")
config.read("settings.ini", encoding="utf-8")
settings = config["DEFAULT"]

setup(
    version=settings["version"],
    python_requires=f">={settings['min_python']}",
    install_requires=settings["requirements"].split(),
    extras_require={name: value.split() for name, value in config["extras"].items()},
    packages=[*find_packages(include=["bayesnb*"]), "bayesnb.data", "bayesnb.notebooks"],
    package_dir={"bayesnb.notebooks": "nbs"},
    package_data={
        "bayesnb": ["py.typed"],
        "bayesnb.data": ["*"],
        "bayesnb.notebooks": ["**/*.ipynb", "assets/*.png"],
    },
    include_package_data=False,
    # Uninstalling leaves compiled kernels behind. Their folder would hide an editable install
    # made by an import hook, so put the checkout on the path instead.
    options={"editable_wheel": {"mode": "compat"}},
)
