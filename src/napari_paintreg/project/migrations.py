"""Bring the files of earlier releases' projects to today's form."""

from napari_paintreg.records.record import JUDGED, Record


def up_to_date(record: Record) -> Record:
    return _with_steps(record) if record["format"] < JUDGED else record


def _with_steps(record: Record) -> Record:
    """Formats 1 and 2 kept an image's cradle, cracks and look with the image."""
    steps, images, method = [], record["images"], record["settings"]["method"]
    for item in images:
        if cradle := item["cradle"]:
            choices = {"grain": cradle["grain"] or "fibre", "remove": cradle["grain"] is not None}
            found = {"cradle": cradle, "seed": cradle["seed"], "detected": cradle["detected"]}
            steps.append({"kind": "cradle", "source": item["name"], **choices, **found})
        if cracks := item["cracks"]:
            steps.append(
                {"kind": "cracks", "source": item["name"], **cracks["settings"], "paint": cracks["paint"]}
            )
    tiles = [tile["sha256"] for tile in record["tiles"]["files"]]
    joined = [
        one
        for item in images
        if (one := item.get("mosaic")) and [tile["sha256"] for tile in one["tiles"]] == tiles
    ]
    anchors = [one["reference"]["sha256"] for one in joined if one["reference"]]
    return record | {
        "model": record["settings"]["model"],
        "method": method if isinstance(method, str) else method | {"weights": None},
        "weights": None if isinstance(method, str) else method.get("weights"),
        "figures": {name: view | {"layers": view["plates"]} for name, view in record["figures"].items()},
        "looks": {item["name"]: item["look"] for item in images},
        "tiles": record["tiles"]
        | {
            "balance": all(one["balance"] for one in joined),
            "anchor": next(
                (item["name"] for item in images if item.get("file", {}).get("sha256") in anchors), None
            ),
        },
        "steps": steps,
    }
