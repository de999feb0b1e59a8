"""`paintreg cracks`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from napari_paintreg.casebook.craquelure import CrackChoices, crack_files, load_choices, save_cracks
from napari_paintreg.casebook.outputs import check_outputs, check_same_inputs
from napari_paintreg.commands import Status, for_each
from napari_paintreg.images.reader import name_of, read_image
from napari_paintreg.progress import Progress, part


def cracks(options: Namespace) -> Status:
    check_outputs(
        [(str(path), crack_files(options.out, name_of(path))) for path in options.images], options.images
    )
    given = {name: value for name in ("threshold", "tone", "widest") if (value := getattr(options, name))}

    def work(path: Path, progress: Progress) -> tuple[Status, str]:
        image = read_image(path)
        if not options.replace:
            check_same_inputs(crack_files(options.out, image.name), {"image": image})
        choices = load_choices(options.corrections, image) if options.corrections else CrackChoices()
        found = replace(choices, **given).find(image, part(progress, 0, 0.85))
        written = save_cracks(found, options.out, replace=options.replace, progress=part(progress, 0.85, 1))
        return Status.DONE, f"{found.share():.1%} of the area is cracked. Saved as {written[0]}"

    return for_each(options.images, work)
