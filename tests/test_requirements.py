"""The requirements admit what users' platforms have, and exclude releases known to be wrong."""

from configparser import ConfigParser

import pytest
from packaging.requirements import Requirement

from publish import ROOT

SETTINGS = ConfigParser()
SETTINGS.read(ROOT / "settings.ini", encoding="utf-8")
LINUX = {"sys_platform": "linux", "platform_machine": "x86_64"}
INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64"}


@pytest.mark.parametrize(
    ("name", "version", "platform", "admitted"),
    [
        pytest.param("ipywidgets", "7.7.1", LINUX, True, id="Colab's widgets"),
        pytest.param("arviz", "1.0.0", LINUX, True, id="the ArviZ of PyMC 6"),
        pytest.param("formulaic", "1.2.1", LINUX, False, id="a wrong model matrix"),
        pytest.param("requests", "2.32.5", LINUX, False, id="a warning about chardet"),
        pytest.param("numba", "0.63.0", INTEL_MAC, False, id="no wheel"),
        pytest.param("numba", "0.62.1", INTEL_MAC, True, id="the last wheel"),
        pytest.param("numba", "0.63.0", LINUX, True, id="no cap elsewhere"),
    ],
)
def test_a_version(name, version, platform, admitted):
    listed = f"{SETTINGS['DEFAULT']['requirements']} {SETTINGS['extras']['arviz']}".split()
    ours = [each for each in map(Requirement, listed) if each.name == name]
    applying = [each for each in ours if not each.marker or each.marker.evaluate(platform)]
    assert applying and all(version in each.specifier for each in applying) == admitted
