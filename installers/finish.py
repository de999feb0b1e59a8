"""The part of installing that all systems share. The new Python runs it, from the folder of the installer's files.

Each build has a folder of its own, and earlier ones go only once this one works. The user's settings and recovery
copies lie elsewhere, and are never touched.
"""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

SETUP, PREFIX = Path(__file__).resolve().parent, Path(sys.prefix)
ROOT, PYTHON = PREFIX.parent, [sys.executable, "-I"]
TYPE = "application/x-paintreg"
TRIAL = "import cv2, napari, torch, PySide6.QtCore, napari_paintreg.export.delivery"


def install_packages():
    """Whatever an interrupted run left half done is installed anew."""
    pip = [*PYTHON, "-m", "pip", "install", "--no-deps", "--force-reinstall", "--no-warn-script-location"]
    pip += ["--disable-pip-version-check", "--no-user", "--cache-dir", ROOT / "downloads/pip"]
    locked = "--require-hashes", "--no-build-isolation", "--only-binary=:all:", "--no-binary=dtcwt"
    subprocess.run([*pip, *locked, "--requirement", SETUP / "pypi.txt"], check=True)
    subprocess.run(
        [*pip, "--no-index", max(SETUP.glob("*.whl"), key=lambda path: path.stat().st_mtime)], check=True
    )
    subprocess.run([*PYTHON, "-c", TRIAL], check=True)


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text, "utf-8")
    path.chmod(mode)
    return path


def launcher(path, before=""):
    return write(path, f'#!/bin/sh\n{before}exec {shlex.join(PYTHON)} -m napari_paintreg "$@"\n', 0o755)


def for_linux():
    """A menu entry, the type of projects, and the command. Returns what was made outside our own folder."""
    (helpers := PREFIX / "qt-libraries").mkdir(exist_ok=True)
    for library in PREFIX.glob("lib/libxcb-*.so.?"):
        if re.match("libxcb-(cursor|icccm|image|keysyms|render-util|util)[.]", library.name):
            shutil.copy(library, helpers)
    before = f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{shlex.quote(str(helpers))}\n'
    command, shared = launcher(ROOT / "paintreg", before), ROOT.parent
    quoted = re.sub(r'(["`$\\])', r"\\\\\1", str(command)).replace("%", "%%")
    entry = (
        f"[Desktop Entry]\nType=Application\nName=Paintreg\nComment=Examine the technical images of a painting\n"
        f'Exec="{quoted}" view %F\nIcon={shutil.copy(SETUP / "icon.png", ROOT)}\n'
        f"MimeType={TYPE};\nCategories=Graphics;\n"
    )
    kind = (
        '<?xml version="1.0"?>\n<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">\n'
        f'<mime-type type="{TYPE}"><comment>Paintreg project</comment><glob pattern="*.paintreg"/></mime-type>\n'
        "</mime-info>\n"
    )
    made = [
        write(shared / "applications/paintreg.desktop", entry),
        write(shared / "mime/packages/paintreg.xml", kind),
    ]
    if not os.path.lexists(link := Path.home() / ".local/bin/paintreg"):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(command)
    for tool, folder in (("update-mime-database", "mime"), ("update-desktop-database", "applications")):
        if shutil.which(tool):
            subprocess.run([tool, shared / folder], check=False, capture_output=True)
    return [*made, link] if link.resolve() == command.resolve() else made


def for_macos():
    application = Path.home() / "Applications/Paintreg.app"
    launcher(ROOT / "paintreg")
    launcher(application / "Contents/MacOS/Paintreg")
    about = {
        "CFBundleName": "Paintreg",
        "CFBundleIdentifier": "napari-paintreg",
        "CFBundleExecutable": "Paintreg",
        "CFBundlePackageType": "APPL",
        "CFBundleIconFile": "icon.icns",
        "CFBundleShortVersionString": PREFIX.name.split("-")[0],
        "CFBundleDocumentTypes": [
            {
                "CFBundleTypeExtensions": ["paintreg"],
                "CFBundleTypeName": "Paintreg project",
                "CFBundleTypeRole": "Editor",
            }
        ],
        "LSArchitecturePriority": ["arm64"],
        "NSHighResolutionCapable": True,
    }
    write(application / "Contents/Info.plist", plistlib.dumps(about).decode())
    (application / "Contents/Resources").mkdir(exist_ok=True)
    shutil.copy(SETUP / "icon.icns", application / "Contents/Resources")
    return [application]


def builds():
    return [path for path in ROOT.iterdir() if re.fullmatch(r"\d+\.\d+\.\d+-[0-9a-f]{6}", path.name)]


def remove_earlier():
    """One that is running stays, until the next installation."""
    import psutil

    running = [one.info["exe"] or "" for one in psutil.process_iter(["exe"])]
    for folder in builds():
        if folder != PREFIX and not any(
            Path(program).is_relative_to(folder.resolve()) for program in running
        ):
            shutil.rmtree(folder, ignore_errors=True)


def main():
    os.chdir(ROOT)
    install_packages()
    if os.name != "nt":  # there, the setup program makes the shortcuts and the uninstaller
        made = for_macos() if sys.platform == "darwin" else for_linux()
        write(ROOT / "uninstall", f"#!/bin/sh\nrm -rf {shlex.join(map(str, [*made, ROOT]))}\n", 0o755)
        print(
            f"\nPaintreg is installed: find it among your applications. To remove it, run {ROOT / 'uninstall'}"
        )
    subprocess.run([*PYTHON, __file__, "--tidy"], check=False)


if __name__ == "__main__":
    if "--tidy" in sys.argv:  # in a process that sees the packages just installed
        remove_earlier()
        shutil.rmtree(ROOT / "downloads", ignore_errors=True)
    else:
        main()
