"""The lock that the installers are built from."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
LOCK = json.loads((ROOT / "installers/lock.json").read_text())


@pytest.mark.parametrize("platform", ["win-64", "osx-arm64", "linux-64"])
def test_the_lock_holds_every_dependency_with_a_hash_and_no_cuda(platform):
    conda = [
        re.fullmatch(r"https://conda.anaconda.org/conda-forge/.+/(.+)-(.+)-.+#sha256:\w{64}", one)
        for one in LOCK[platform]["conda"]
    ]
    pypi = [re.fullmatch(r"(.+)==(\S+)( --hash=sha256:\w{64})+", one) for one in LOCK[platform]["pypi"]]
    locked = {one[1].replace("pytorch", "torch"): one[2] for one in conda + pypi}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["all"]):
        assert locked[canonicalize_name(wanted.name)] in wanted.specifier, "run `make lock`"
    assert not [name for name in locked if re.search("cuda|nvidia|triton", name)]
