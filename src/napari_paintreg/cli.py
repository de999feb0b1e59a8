"""The `paintreg` command line. It imports the engine only once it knows what to run, so help is instant."""

import argparse
import glob
import logging
import math
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from napari_paintreg import __version__
from napari_paintreg.commands import Status, complain
from napari_paintreg.errors import PaintregError


def _positive(text: str) -> float:
    if not 0 < (number := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above zero")
    return number


def _count(text: str) -> int:
    if (number := int(text)) < 0:
        raise argparse.ArgumentTypeError(f"{text} is below zero")
    return number


def _share(text: str) -> float:
    if not 0 < (number := float(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return number


def _add_scale(command: argparse.ArgumentParser, of: str = "reference") -> None:
    scale = command.add_mutually_exclusive_group()
    scale.add_argument("--ppi", type=_positive, help=f"the {of}'s true resolution, to work in millimetres")
    scale.add_argument("--width-mm", type=_positive, metavar="MM", help=f"or the width that the {of} shows")
    scale.add_argument("--mm-per-px", type=_positive, metavar="MM", help="or the size of its pixels")


def _add_weights(command: argparse.ArgumentParser) -> None:
    command.add_argument("--weights", type=Path, metavar="FILE", help="for SuperPoint, instead of our own")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "paintreg",
        description="Align and clean technical images of paintings. Without a command, opens the window.",
        epilog="Exit status: 0 done, 1 a file cannot be read or written, 2 wrong usage, "
        "3 an alignment was refused or a tile left unplaced, 4 a fault of the program.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.set_defaults(run="viewer:view", images=[])
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, run: str, summary: str, out: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        added.set_defaults(run=run)
        if out:
            added.add_argument(
                "--out", type=Path, required=True, metavar="DIR", help="folder for the results"
            )
        if name not in ("points", "weights", "view", "demo"):
            added.add_argument(
                "--replace", action="store_true", help="even results that were made from other images"
            )
        return added

    align = command("align", "aligning:align", "align images to a reference")
    align.add_argument("reference", type=Path, metavar="REFERENCE", help="the image that stays as it is")
    align.add_argument(
        "moving",
        type=Path,
        nargs="+",
        metavar="MOVING",
        help="the images or stacks to bring onto it; a folder is one stack",
    )
    align.add_argument(
        "--onto-moving", action="store_true", help="write the reference on each one's grid instead"
    )
    align.add_argument(
        "--model",
        choices=["similarity", "affine", "homography", "flexible"],
        default="flexible",
        help="how far the image may be deformed (default: flexible)",
    )
    align.add_argument(
        "--landmarks",
        type=Path,
        metavar="CSV",
        help="start from pairs of points: ours, BigWarp's or Butterfly's",
    )
    align.add_argument(
        "--one-piece", dest="pieces", action="store_false", help="do not look for plates and boards"
    )
    align.add_argument(
        "--corrections", type=Path, metavar="JSON", help="use the hand work in an earlier record"
    )
    align.add_argument("--no-refine", dest="refine", action="store_false", help="use the landmarks alone")
    align.add_argument(
        "--method",
        choices=["auto", "structure", "sift", "sift-upright", "mfd", "superpoint"],
        default="auto",
        help="what finds the pose (default: structure, then SuperPoint, then MFD on cracks)",
    )
    align.add_argument("--on-cracks", action="store_true", help="describe the crack masks, not the images")
    align.add_argument(
        "--patch", type=_positive, metavar="SIZE", help="of a descriptor: mm given a scale, else px"
    )
    _add_weights(align)
    _add_scale(align)

    apply = command(
        "apply", "aligning:apply", "apply a saved alignment to other bands or maps of the same capture"
    )
    apply.add_argument("record", type=Path, metavar="RECORD.json")
    apply.add_argument("images", type=Path, nargs="+", metavar="IMAGE")

    points = command(
        "points", "aligning:points", "carry points of an aligned image to the reference", out=False
    )
    points.add_argument("record", type=Path, metavar="RECORD.json")
    points.add_argument("points", type=Path, metavar="POINTS.csv", help="with the columns x and y")
    points.add_argument("--inverse", action="store_true", help="from the reference to the other image")

    mosaic = command("mosaic", "joining:mosaic", "join infrared frames or X-ray plates into one image")
    mosaic.add_argument("tiles", type=Path, nargs="+", metavar="TILE", help="in any order; or their folder")
    mosaic.add_argument("--reference", type=Path, metavar="IMAGE", help="a photograph to anchor the tiles to")
    mosaic.add_argument(
        "--no-balance", dest="balance", action="store_false", help="leave exposure and vignetting as they are"
    )
    mosaic.add_argument(
        "--placements", type=Path, metavar="JSON", help="use the hand work in a saved mosaic.json"
    )

    cracks = command("cracks", "craquelure:cracks", "find the craquelure")
    cracks.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    cracks.add_argument("--threshold", type=_share, help="lower finds fainter cracks (default: 0.5)")
    cracks.add_argument(
        "--tone", choices=["auto", "both", "dark", "bright"], help="of the cracks (default: auto)"
    )
    cracks.add_argument(
        "--widest",
        type=int,
        choices=[10, 20, 40, 80],
        help="of the cracks, in px (default: judged from the picture)",
    )
    cracks.add_argument(
        "--corrections", type=Path, metavar="JSON", help="use saved settings, brush strokes and their lesson"
    )
    cracks.add_argument(
        "--learn", action="store_true", help="apply what those strokes teach to the whole picture"
    )
    cracks.add_argument(
        "--record",
        type=Path,
        metavar="JSON",
        help="the image's alignment: also write on the reference's grid",
    )
    cracks.add_argument(
        "--together",
        action="store_true",
        help="align the images to the first, and also make one craquelure of all",
    )
    _add_scale(cracks)

    evaluate = command(
        "evaluate", "evaluating:evaluate", "measure which descriptor and patch size suit a painting"
    )
    evaluate.add_argument("reference", type=Path, metavar="REFERENCE")
    evaluate.add_argument("moving", type=Path, nargs="+", metavar="MOVING")
    evaluate.add_argument(
        "--record",
        type=Path,
        action="append",
        metavar="JSON",
        help="a saved alignment, instead of aligning now",
    )
    evaluate.add_argument(
        "--sizes", type=_positive, nargs="+", metavar="SIZE", help="mm given a scale, else px"
    )
    evaluate.add_argument(
        "--keypoints", type=_count, default=100, metavar="N", help="in each run (default: 100)"
    )
    evaluate.add_argument(
        "--seeds", type=_count, default=10, metavar="N", help="runs at each size (default: 10)"
    )
    evaluate.add_argument(
        "--no-cracks", dest="on_cracks", action="store_false", help="leave out the crack masks"
    )
    _add_weights(evaluate)
    _add_scale(evaluate)

    command("weights", "evaluating:weights", "download the published SuperPoint weights (MIT licence)")

    decradle = command("decradle", "decradling:decradle", "remove a cradle and its wood grain from X-rays")
    decradle.add_argument("xrays", type=Path, nargs="+", metavar="XRAY")
    for direction in ("vertical", "horizontal"):
        decradle.add_argument(
            f"--{direction}", type=_count, metavar="N", help=f"there are N {direction} members"
        )
    decradle.add_argument(
        "--inverted",
        action=argparse.BooleanOptionalAction,
        help="the members are darker than the panel (default: told by their crossings and grain)",
    )
    decradle.add_argument(
        "--photograph",
        type=Path,
        metavar="IMAGE",
        help="of the painting, to tell paint from wood; it is aligned first",
    )
    decradle.add_argument(
        "--accept",
        type=_count,
        nargs="*",
        metavar="N",
        help="remove these candidates too, though they may be paint; without numbers, all of them",
    )
    decradle.add_argument("--masks", type=Path, metavar="JSON", help="use members and masks that were saved")
    decradle.add_argument(
        "--borrow-masks", action="store_true", help="though they were made on another X-ray"
    )
    decradle.add_argument(
        "--grain",
        choices=["fibre", "bayes", "both", "none"],
        default="fibre",
        help="a filter along the fibre (default), the paper's MCA and Bayesian model, both, or none",
    )
    decradle.add_argument(
        "--seed", type=_count, default=0, help="for the Bayesian model's sampler (default: 0)"
    )

    canvas = command("canvas", "canvases:canvas", "count a canvas's threads, and remove its weave")
    canvas.add_argument("images", type=Path, nargs="+", metavar="XRAY", help="or a photograph")
    canvas.add_argument(
        "--strength", type=float, default=1, help="the share of the weave to remove (default: 1)"
    )
    canvas.add_argument(
        "--check", type=float, nargs=4, metavar=("X", "Y", "X", "Y"), help="tick the threads along a line"
    )
    canvas.add_argument(
        "--match", action="store_true", help="lay the density stripes of two canvases side by side"
    )
    _add_scale(canvas, "image")

    tone = command("tone", "examining:tone", "tone images for the eye, and save them at 16 bits")
    tone.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    for name, words in {
        "black": "the level that becomes black, as a share of the image's range (default: 0)",
        "white": "and white (default: 1)",
        "midtones": "above 1 is lighter",
        "local-contrast": "from 0 to 1",
        "sharpen": "the amount of an unsharp mask, up to 4",
        "radius": "of that mask, in px (default: 1.5)",
        "degrees": "to turn anticlockwise",
    }.items():
        tone.add_argument(f"--{name}", type=float, metavar="N", help=words)
    tone.add_argument("--invert", action="store_true", help="make the negative")
    tone.add_argument(
        "--curve",
        type=float,
        nargs=2,
        action="append",
        metavar=("IN", "OUT"),
        help="a point of the curve, 0 to 1",
    )
    tone.add_argument(
        "--crop", type=_count, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help="once turned"
    )

    difference = command(
        "difference", "examining:difference", "show what a reference does not predict of images"
    )
    difference.add_argument(
        "reference", type=Path, metavar="REFERENCE", help="the earlier state, or the photograph"
    )
    difference.add_argument(
        "images", type=Path, nargs="+", metavar="IMAGE", help="a later state, or the infrared"
    )

    run = command("run", "projects:run", "make every output of a saved project", out=False)
    run.add_argument("project", type=Path, metavar="PROJECT")
    run.add_argument("--out", type=Path, metavar="DIR", help="by default, a folder beside the project")

    batch = command("batch", "projects:batch", "run many projects, or a folder for each painting")
    batch.add_argument("sources", type=Path, nargs="+", metavar="PROJECT_OR_FOLDER")
    batch.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a Dask cluster whose workers see the same files"
    )

    view = command("view", "viewer:view", "open images, or a project, in the window", out=False)
    view.add_argument("images", type=Path, nargs="*", metavar="IMAGE")

    demo = command("demo", "viewer:demo", "run on the built-in sample, and show the result")
    demo.add_argument("--no-window", dest="window", action="store_false", help="only write the files")
    return parser


def _expanded(words: Sequence[str]) -> list[str]:
    """With * and ? filled in, which the shells of Windows leave to the program."""
    expanded = []
    for word in words:
        wild = ("*" in word or "?" in word) and not word.startswith("-") and not os.path.lexists(word)
        matches = glob.glob(word.replace("[", "[[]")) if wild else []  # noqa: PTH207 (the pattern may be absolute)
        expanded += sorted(matches) or [word]
    return expanded


def main(words: Sequence[str] | None = None) -> int:
    if no_console := sys.stderr is None:  # started from a shortcut on Windows
        sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115 (for the whole run)
    options = _parser().parse_args(_expanded(sys.argv[1:] if words is None else words))
    # The engine has its own threads, and its matrices are small: idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    module, function = options.run.split(":")
    try:
        return int(getattr(import_module(f"napari_paintreg.commands.{module}"), function)(options))
    except PaintregError as error:
        return complain(error)
    except MemoryError:
        print("paintreg: there is not enough memory. Close other programs, and try again.", file=sys.stderr)
        return Status.FILE
    except KeyboardInterrupt:
        print("paintreg: stopped. Finished files are whole.", file=sys.stderr)
        return Status.INTERRUPTED
    except Exception as error:
        from napari_paintreg.trouble import PLAIN_WORDS, log_of

        words = f"{PLAIN_WORDS} Please pass this log on; it holds no pixels.\n\n{log_of(error)}"
        print(f"paintreg: {words}", file=sys.stderr)
        if sys.platform == "win32" and no_console:
            import_module("ctypes").windll.user32.MessageBoxW(
                None, f"{words}\n\nCtrl+C copies this.", "Paintreg", 0x10
            )
        return Status.FAULT
