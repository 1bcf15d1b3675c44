"""CVAT's XML 1.1. "For video" has a <track> for each target, "for images" an <image> a frame."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape, quoteattr

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.annotations.clip import Clip, Target
from kcfcli.core.formats.annotations.entry import (
    NAME_ATTRIBUTE,
    Annotations,
    Entry,
    Image,
    enclosing,
    image_size,
    track_id,
)
from kcfcli.core.tracking.box import Box, Status

ROOT = "annotations"
_SHAPES = ("box", "polygon")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read(path: Path, root: Element) -> Annotations:
    """Return the boxes, and the boxes around polygons. Raises KeyError or ValueError on a fault."""
    if len({each.get("task_id") for each in root if each.tag in ("track", "image")}) > 1:
        raise KcfError(f"{path} holds several of CVAT's tasks; export the one for this video.")
    size = image_size(
        *(root.findtext(f"meta//original_size/{side}") for side in ("width", "height"))
    )
    entries, others = [], set()
    for parent in root:
        if parent.tag not in ("track", "image"):
            continue
        own_size = image_size(parent.get("width"), parent.get("height"))
        image = Image(parent.get("name", ""), own_size or size)
        # datumaro writes keyframe="0" on every box, where it knows no better.
        has_keys = parent.tag == "track" and any(shape.get("keyframe") == "1" for shape in parent)
        for shape in parent:
            if shape.tag in _SHAPES:
                is_key = not has_keys or shape.get("keyframe") != "0" or shape.get("outside") == "1"
                entries.append(_entry(shape, parent, image, is_key))
            elif shape.tag != "attribute":
                others.add(shape.tag)
    notes = [f"ignoring the shapes {', '.join(sorted(others))}."] if others else []
    return Annotations(entries, notes)


def _entry(shape: Element, parent: Element, image: Image, is_key: bool) -> Entry:
    attributes = {each.get("name"): each.text for each in shape.findall("attribute")}
    if parent.tag == "image":
        frame = int(parent.get("id", 0))
        where, id = f"image {image.name or frame}", track_id(attributes)
    else:
        frame = int(shape.attrib["frame"])
        where, id = (
            f"track {parent.get('id')}",
            attributes.get(NAME_ATTRIBUTE) or parent.attrib["id"],
        )
    if frame < 0:
        raise ValueError(f"the frame {frame}")
    status: Status = "interpolated" if shape.get("occluded") == "1" else "tracked"
    if shape.get("outside") == "1":
        status = "lost"
    label = shape.get("label") or parent.get("label", "")
    return Entry(where, id, frame, _box(shape), status, label, image=image, is_key=is_key)


def _box(shape: Element) -> Box:
    if shape.tag == "polygon":
        points = [pair.split(",") for pair in shape.attrib["points"].split(";")]
        return enclosing([float(value) for x, y in points for value in (x, y)])
    left, top, right, bottom = (float(shape.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
    box = Box(left, top, right - left, bottom - top)
    if angle := math.radians(float(shape.get("rotation", 0))):
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
        return Box.around(*box.centre, box.w * cos + box.h * sin, box.w * sin + box.h * cos)
    return box


def files(clip: Clip) -> Iterator[tuple[str, str]]:
    """Yield the name and text of a "CVAT for video" file."""
    has_names = any(target.id != str(target.number) for target in clip.targets)
    attribute = (
        f"<attributes><attribute><name>{NAME_ATTRIBUTE}</name><mutable>False</mutable><input_type>"
        "text</input_type><default_value></default_value><values></values></attribute></attributes>"
    ) * has_names
    labels = (
        f"        <label><name>{escape(name)}</name>{attribute}</label>\n" for name in clip.labels
    )
    head = f"""<?xml version="1.0" encoding="utf-8"?>
<{ROOT}>
  <version>1.1</version>
  <meta>
    <task>
      <name>{escape(clip.name)}</name>
      <size>{len(clip.frame_names)}</size>
      <mode>interpolation</mode>
      <start_frame>0</start_frame>
      <stop_frame>{len(clip.frame_names) - 1}</stop_frame>
      <labels>
{"".join(labels)}      </labels>
      <original_size><width>{clip.size[0]}</width><height>{clip.size[1]}</height></original_size>
    </task>
  </meta>
"""
    tracks = (_track(target, len(clip.frame_names), has_names) for target in clip.targets)
    yield "annotations.xml", _NOT_IN_XML.sub("\ufffd", f"{head}{''.join(tracks)}</{ROOT}>\n")


def _track(target: Target, frames: int, is_named: bool) -> str:
    """Every box is a keyframe, since CVAT would redraw the others along straight lines.

    CVAT carries a box on to the next keyframe, so each stretch is closed by an `outside` one.
    """
    name = f'<attribute name="{NAME_ATTRIBUTE}">{escape(target.id)}</attribute>' * is_named
    lines = [f'  <track id="{target.number}" label={quoteattr(target.label)} source="semi-auto">\n']
    for frame, entry in target.boxes.items():
        x, y, w, h = entry.box
        rest = (
            f'occluded="{entry.status == "interpolated":d}" keyframe="1" xtl="{x:z.2f}"'
            f' ytl="{y:z.2f}" xbr="{x + w:z.2f}" ybr="{y + h:z.2f}" z_order="0">{name}</box>\n'
        )
        lines.append(f'    <box frame="{frame}" outside="0" {rest}')
        if frame + 1 not in target.boxes and frame + 1 < frames:
            lines.append(f'    <box frame="{frame + 1}" outside="1" {rest}')
    return "".join(lines) + "  </track>\n"
