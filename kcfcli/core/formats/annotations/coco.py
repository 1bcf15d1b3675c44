"""COCO's JSON for object detection. As in CVAT's, a box's target is its attribute `track_id`."""

import json
from collections.abc import Iterator
from typing import Any

from kcfcli.core.formats.annotations.clip import Clip
from kcfcli.core.formats.annotations.entry import (
    NAME_ATTRIBUTE,
    Annotations,
    Entry,
    Image,
    image_size,
    track_id,
)
from kcfcli.core.tracking.box import Box, Status

IMAGE = "images/train/{name}.jpg"


def is_coco(contents: Any) -> bool:
    return isinstance(contents, dict) and {"images", "annotations"} <= contents.keys()


def read(contents: dict[str, Any]) -> Annotations:
    """Return the boxes. Raises KeyError, TypeError, AttributeError or ValueError on a fault."""
    labels = {
        each["id"]: str(each["name"] or "").strip() for each in contents.get("categories", ())
    }
    images = {
        each["id"]: Image(str(each["file_name"]), image_size(each.get("width"), each.get("height")))
        for each in contents["images"]
    }
    entries: list[Entry] = []
    crowds = 0
    for each in contents["annotations"]:
        if int(each.get("iscrowd") or 0):
            crowds += 1
            continue
        image, box = images[each["image_id"]], Box(*map(float, each["bbox"]))
        attributes = {"track_id": each.get("instance_id")} | each | (each.get("attributes") or {})
        status: Status = "interpolated" if attributes.get("occluded") is True else "tracked"
        label = labels.get(each.get("category_id"), "")
        where = f"annotation {each.get('id', len(entries) + 1)}"
        entries.append(Entry(where, track_id(attributes), None, box, status, label, image=image))
    return Annotations(entries, [f"ignoring {crowds} boxes of crowds."] if crowds else [])


def files(clip: Clip) -> Iterator[tuple[str, str]]:
    """Yield the name and text of the annotations. An image's id is its frame plus 1."""
    width, height = clip.size
    images = [
        {"id": n + 1, "file_name": f"{clip.frame_names[n]}.jpg", "width": width, "height": height}
        for n in clip.frames
    ]
    categories = {label: number for number, label in enumerate(clip.labels, 1)}
    annotations: list[dict[str, Any]] = []
    for frame in clip.frames:
        for target, box in clip.boxes_in(frame):
            attributes: dict[str, Any] = {
                "track_id": target.number,
                "occluded": target.boxes[frame].status == "interpolated",
            }
            if target.id != str(target.number):
                attributes[NAME_ATTRIBUTE] = target.id
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": frame + 1,
                    "category_id": categories[target.label],
                    "bbox": [round(value, 2) for value in box],
                    "area": round(box.w * box.h, 2),
                    "iscrowd": 0,
                    "segmentation": [],
                    "attributes": attributes,
                }
            )
    contents = {
        "info": {"description": clip.name},
        "licenses": [],
        "categories": [
            {"id": n, "name": name, "supercategory": ""} for name, n in categories.items()
        ],
        "images": images,
        "annotations": annotations,
    }
    yield "annotations/instances_train.json", json.dumps(contents) + "\n"
