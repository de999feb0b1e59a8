"""Write `lock.json`: every package of each installer, with its hash. Run as `make lock`; needs micromamba and uv."""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
PYTHON, TORCH = "3.12", "2.13.0"
TARGETS = {
    "win-64": "x86_64-pc-windows-msvc",
    "osx-arm64": "aarch64-apple-darwin",
    "linux-64": "x86_64-manylinux_2_34",
}
# On Linux, PyPI's torch needs gigabytes of CUDA, and Qt needs libraries that a desktop may lack.
FOR_LINUX = f"pytorch-cpu={TORCH}", "xcb-util-cursor", "xcb-util-keysyms", "xcb-util-wm"
OLDEST = {
    "CONDA_OVERRIDE_OSX": "14.0",
    "MACOSX_DEPLOYMENT_TARGET": "14.0",
    "CONDA_OVERRIDE_GLIBC": "2.34",
    "CONDA_OVERRIDE_WIN": "10",
}


def output(*command):
    return subprocess.check_output(command, env=os.environ | OLDEST, text=True)


def conda(platform, *wanted):
    options = "--dry-run", "--json", "--override-channels", "--channel=conda-forge", f"--platform={platform}"
    return json.loads(output("micromamba", "create", "--name=paintreg-lock", *options, *wanted))["actions"][
        "LINK"
    ]


def plain(name):
    return re.sub(r"[-_.]+", "-", name).lower().replace("pytorch", "torch")


def pypi(platform, provided):
    """Lines for pip, less what conda-forge has `provided`, whose versions the others must suit."""
    project = tomllib.loads((HERE.parent / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["all"], f"torch=={TORCH}"]
    if "torch" in provided:
        wanted = [*(line for line in wanted if not line.startswith("torch")), f"numpy=={provided['numpy']}"]
    with tempfile.TemporaryDirectory() as folder:
        (listed := Path(folder, "wanted.in")).write_text("\n".join(wanted))
        options = (
            "--quiet",
            "--format=pylock.toml",
            f"--python-version={PYTHON}",
            f"--python-platform={TARGETS[platform]}",
        )
        found = output(
            sys.executable,
            "-m",
            "uv",
            "pip",
            "compile",
            *options,
            "--only-binary=:all:",
            "--no-binary=dtcwt",
            listed,
        )
    return [
        f"{one['name']}=={one['version']}"
        + "".join(
            f" --hash=sha256:{file['hashes']['sha256']}" for file in one.get("wheels") or [one["sdist"]]
        )
        for one in tomllib.loads(found)["packages"]
        if not ("torch" in provided and one["name"] == "numpy") and one["name"] != "setuptools"
    ]


def address(package):
    return f"{package['url']}#sha256:{package['sha256']}"


def main():
    lock = {}
    for platform in TARGETS:
        packages = conda(
            platform, f"python={PYTHON}", "pip", "setuptools", "wheel", *FOR_LINUX * (platform == "linux-64")
        )
        lock[platform] = {
            "conda": list(map(address, packages)),
            "pypi": pypi(platform, {plain(one["name"]): one["version"] for one in packages}),
        }
        if platform != "win-64":
            (lock[platform]["micromamba"],) = map(address, conda(platform, "--no-deps", "micromamba"))
    (HERE / "lock.json").write_text(json.dumps(lock, indent=1) + "\n")


if __name__ == "__main__":
    main()
