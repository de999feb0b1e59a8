"""`paintreg canvas`."""

from argparse import Namespace
from pathlib import Path

from napari_paintreg.canvas.checking import count_along
from napari_paintreg.canvas.matching import match_weaves
from napari_paintreg.canvas.weave import Weave, remove_weave
from napari_paintreg.commands import Status, for_each, mm_per_px, say
from napari_paintreg.errors import UsageError
from napari_paintreg.images.reader import name_of, read_image
from napari_paintreg.images.writer import write_png
from napari_paintreg.progress import Progress, part
from napari_paintreg.records.canvases import save_weave, weave_files
from napari_paintreg.records.outputs import check_outputs, check_same_inputs, output_files
from napari_paintreg.viewing.canvas_pictures import match_picture, ticked


def canvas(options: Namespace) -> Status:
    if options.match and (len(options.images) != 2 or not (options.ppi or options.mm_per_px)):
        raise UsageError("--match takes two images at one scale, given by --ppi or --mm-per-px.")

    def extra(path: Path, ending: str) -> Path:
        return output_files(options.out, name_of(path), ending)[0]

    check_outputs(
        [
            (
                str(path),
                [
                    *weave_files(options.out, name_of(path)),
                    extra(path, ".check.png"),
                    extra(path, ".match.png"),
                ],
            )
            for path in options.images
        ],
        options.images,
    )
    found: list[Weave] = []

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        image, remarks = read_image(path), []
        if not options.replace:
            check_same_inputs(weave_files(options.out, image.name), {"image": image})
        scale = mm_per_px(options, image.shape[1])
        weave = remove_weave(
            image, mm_per_px=scale, strength=options.strength, progress=part(progress, 0, 0.8)
        )
        written = save_weave(weave, options.out, replace=options.replace, progress=part(progress, 0.8, 1))
        if weave.counts and not scale and image.ppi:
            remarks.append(f"The file claims {image.ppi:.0f} ppi: if that is true, give it with --ppi.")
        if weave.counts and options.check:
            line = count_along(weave, options.check[:2], options.check[2:])
            write_png(extra(path, ".check.png"), ticked(image, line), image.credits)
            remarks.append(line.describe())
        if options.match:
            found.append(weave)
        return Status.DONE, " ".join([weave.describe(), *remarks, f"Saved as {written[0]}"])

    status = for_each(options.images, work)
    if len(found) == 2:
        match, target = match_weaves(*found), extra(options.images[0], ".match.png")
        write_png(target, match_picture(match), found[0].source.credits)
        say(f"{match.describe()} Saved as {target}")
    return status
