"""Pascal VOC's XML, a file for each image. Corners count from 0, as CVAT writes them."""

from pathlib import Path
from xml.etree.ElementTree import Element

from kcfcli.core.formats.annotations.entry import Annotations, Entry, Image, image_size, track_id
from kcfcli.core.tracking.box import Box

ROOT = "annotation"


def read(path: Path, root: Element) -> Annotations:
    """Return the objects, without their parts. Raises ValueError on a fault."""
    size = image_size(root.findtext("size/width"), root.findtext("size/height"))
    image = Image((root.findtext("filename") or path.stem).strip(), size)
    entries = []
    for each in root.findall("object"):
        corners = (each.findtext(f"bndbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax"))
        left, top, right, bottom = (float(text or "no bndbox") for text in corners)
        attributes = {a.findtext("name"): a.findtext("value") for a in each.iter("attribute")}
        id = track_id({"track_id": each.findtext("trackid")} | attributes)  # as in ImageNet VID
        box, label = Box(left, top, right - left, bottom - top), each.findtext("name", "").strip()
        entries.append(Entry(f"image {image.name}", id, None, box, label=label, image=image))
    return Annotations(entries)
