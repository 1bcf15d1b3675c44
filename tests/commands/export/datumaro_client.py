"""Run by datumaro's own Python: import our exports, and write each format that we read.

Prints what it found in each export, as JSON.
"""

import json
import re
import sys
from pathlib import Path

import datumaro as dm

OURS = {"cvat": "cvat", "coco": "coco_instances", "yolo": "yolo", "mot": "mot_seq"}
# Our COCO export is the source, since it has images and ids.
THEIRS = {
    "cvat": ("cvat", {}),
    "cvat_tracks": ("cvat", {"use_track": True}),
    "coco": ("coco", {}),
    "yolo": ("yolo", {}),
    "voc": ("voc", {}),
    "mot": ("mot_seq_gt", {}),
}


def frame_of(item, format):
    return int(re.search(r"\d+$", item.id)[0]) - (format == "mot")


def rows(dataset, format):
    labels = dataset.categories()[dm.AnnotationType.label]
    return sorted(
        (
            frame_of(item, format),
            box.attributes.get("track_id"),
            labels[box.label].name,
            *map(float, box.get_bbox()),
        )
        for item in dataset
        for box in item.annotations
        if not box.attributes.get("outside")
    )


def main(folder):
    found = {}
    for name, format in OURS.items():
        dataset = dm.Dataset.import_from(str(folder / "ours" / name), format)
        shapes = {item.media.data.shape for item in dataset} if name != "cvat" else []
        detected = dm.Environment().detect_dataset(str(folder / "ours" / name))
        found[name] = {"rows": rows(dataset, name), "shapes": list(shapes), "detected": detected}
    for name, (format, options) in THEIRS.items():
        source = dm.Dataset.import_from(str(folder / "ours/coco"), "coco_instances")
        items = [item.wrap(attributes={"frame": frame_of(item, "coco")}) for item in source]
        items.sort(key=lambda item: item.id)  # MOTChallenge's frames are numbered in this order.
        dataset = dm.Dataset.from_iterable(items, categories=source.categories())
        dataset.export(str(folder / "theirs" / name), format, save_media=True, **options)
    print(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
