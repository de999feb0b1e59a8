"""Build the three installers from `lock.json`, into dist. Run as `make installers`; needs micromamba and NSIS."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import urllib.request
import zipfile
from pathlib import Path

from PIL import Image

from napari_paintreg import __version__

HERE = Path(__file__).parent
WORK, DIST = HERE.parent / "build/installers", HERE.parent / "dist"
ICON = HERE.parent / "src/napari_paintreg/widgets/application/icon.png"
SCRIPTS = {
    "linux-64": ("Linux", "Install Paintreg.sh", "Linux x86_64"),
    "osx-arm64": ("macOS", "Install Paintreg.command", "Darwin arm64"),
}


def payload(platform, lock, wheel):
    """A folder of what an installer carries, and a name that changes with it."""
    (folder := WORK / platform / "setup").mkdir(parents=True)
    for source in (wheel, HERE / "finish.py", ICON, HERE.parent / "LICENSE"):
        shutil.copy(source, folder)
    (folder / "conda.txt").write_text("\n".join(["@EXPLICIT", *lock["conda"], ""]))
    (folder / "pypi.txt").write_text("\n".join([*lock["pypi"], ""]))
    if platform != "linux-64":
        Image.open(ICON).save(folder / ("icon.ico" if platform == "win-64" else "icon.icns"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.iterdir())))
    folder.with_name("build").write_text(build := f"{__version__}-{digest.hexdigest()[:6]}")
    return folder, build


def windows(folder, build):
    """It carries Python, whose folder on Windows may lie anywhere."""
    python, target = folder.with_name("python"), DIST / f"Paintreg-{__version__}-Windows.exe"
    options = "--quiet", "--yes", "--platform=win-64", "--always-copy", f"--prefix={python}"
    subprocess.run(["micromamba", "create", *options, f"--file={folder / 'conda.txt'}"], check=True)
    for stray in python.glob(
        "lib/python*/site-packages"
    ):  # where packages for any system land, when made on Linux
        shutil.copytree(stray, python / "Lib/site-packages", dirs_exist_ok=True)
    for name in ("lib", "bin", "conda-meta"):  # the last holds paths of the machine that built it
        shutil.rmtree(python / name, ignore_errors=True)
    for symbols in list(python.rglob("*.pdb")):
        symbols.unlink()
    values = {"VERSION": __version__, "BUILD": build, "SOURCE": folder.parent, "TARGET": target}
    subprocess.run(
        ["makensis", "-V2", *(f"-D{name}={value}" for name, value in values.items()), HERE / "windows.nsi"],
        check=True,
    )
    return target


def unix(folder, build, platform, micromamba):
    """A script with its files packed behind it; in a zip, which keeps it executable when it is downloaded."""
    system, name, machine = SCRIPTS[platform]
    url, digest = micromamba.split("#sha256:")
    with urllib.request.urlopen(url) as answer:
        if hashlib.sha256(package := answer.read()).hexdigest() != digest:
            sys.exit(f"{url} is not the file that was locked.")
    with tarfile.open(fileobj=io.BytesIO(package)) as files:
        (folder / "micromamba").write_bytes(files.extractfile("bin/micromamba").read())
        licences = (one for one in files if one.name.startswith("info/licenses/") and one.isfile())
        (folder / "micromamba-licences.txt").write_bytes(
            b"\n\n".join(files.extractfile(one).read() for one in licences)
        )
    (folder / "micromamba").chmod(0o755)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as files:
        files.add(folder, "setup")
    script = (HERE / "unix.sh").read_text().replace("@BUILD@", build).replace("@MACHINE@", machine)
    script = script.replace("@LINES@", str(script.count("\n") + 1))
    entry, target = zipfile.ZipInfo(name), DIST / f"Paintreg-{__version__}-{system}.zip"
    entry.create_system, entry.external_attr = 3, 0o100755 << 16
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr(entry, script.encode() + packed.getvalue())
    return target


def main():
    shutil.rmtree(WORK, ignore_errors=True)
    DIST.mkdir(exist_ok=True)
    subprocess.run(
        [sys.executable, "-m", "uv", "build", "--quiet", "--wheel", f"--out-dir={WORK}", HERE.parent],
        check=True,
    )
    (wheel,) = WORK.glob("*.whl")
    for platform, lock in json.loads((HERE / "lock.json").read_text()).items():
        made = payload(platform, lock, wheel)
        print(windows(*made) if platform == "win-64" else unix(*made, platform, lock["micromamba"]))


if __name__ == "__main__":
    main()
