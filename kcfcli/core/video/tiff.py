"""The pages of TIFF files. tifffile knows their structure, and OpenCV more of their codecs."""

import logging
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, PREDICTOR, TiffFile, TiffPage

from kcfcli.core.errors import KcfError, unreadable
from kcfcli.core.video.source import check_size

PLAIN_CODECS = (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
LARGEST_BUFFER = 2**31 - 1  # bytes that OpenCV decodes from

logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Page(NamedTuple):
    """One image of a TIFF file.

    Attributes:
        offset: Where its directory is.
        skipped: The bytes from that directory's pixels to its own. Past 4 GB, ImageJ writes one
            directory for a whole stack.
    """

    path: Path
    offset: int
    skipped: int = 0


class HyperstackError(KcfError):
    """A stack whose pages are not one sequence."""


def list_pages(path: Path) -> tuple[Sequence[Page | Path], bool]:
    """Return a file's images, without its thumbnails, and whether the file holds them all.

    An ordinary compressed image is given as its path, since OpenCV reads that sooner by itself.
    """
    with _opened(path) as tiff:
        full = (page.aspage() for page in tiff.pages)
        pages = [Page(path, page.offset) for page in full if not (page.is_reduced or page.is_mask)]
        first = tiff.pages.first
        pages = pages or [Page(path, first.offset)]
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        is_whole = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
        stated = (tiff.imagej_metadata or {}).get("images", 1)
        if len(pages) == 1 and stated > 1 and first.is_contiguous:
            held = min(stated, (tiff.filehandle.size - first.dataoffsets[0]) // first.nbytes)
            pages = [pages[0]._replace(skipped=n * first.nbytes) for n in range(max(held, 1))]
        is_whole &= len(pages) >= stated
        if len(pages) > 1 and is_whole:
            _check_one_axis(path, tiff)
        if pages == [Page(path, first.offset)] and first.bitspersample == 8:
            return (pages if first.compression == COMPRESSION.NONE else [path]), is_whole
        return pages, is_whole


def is_stack(path: Path) -> bool:
    """Whether a TIFF file holds several images."""
    try:
        with _opened(path) as tiff:
            if (tiff.imagej_metadata or {}).get("images", 1) > 1:
                return True
            full = (page for page in tiff.pages if not page.aspage().is_reduced)
            return any(number for number, _ in enumerate(full))
    except KcfError:
        return False


def read_page(place: Page) -> np.ndarray:
    """Return a page as grey (h, w) or BGR (h, w, 3), in its own type of number."""
    with _opened(place.path) as tiff:
        tiff.filehandle.seek(place.offset)
        page = TiffPage(tiff, 0)
        check_size(str(place.path), page.imagewidth, page.imagelength)
        if page.imagedepth > 1 or page.samplesperpixel > 4 or page.dtype is None:
            raise ValueError("not a picture")
        is_planar = page.samplesperpixel > 1 and page.planarconfig == PLANARCONFIG.SEPARATE
        if _is_plain(page):
            page.dataoffsets = tuple(offset + place.skipped for offset in page.dataoffsets)
            image = page.asarray(squeeze=False, maxworkers=1)[:, 0]
            image = np.moveaxis(image[..., 0], 0, -1) if is_planar else image[0]
            image = image[..., 2::-1] if image.shape[-1] >= 3 else image[..., 0]
            return np.ascontiguousarray(image)
        if place.skipped or (is_planar and page.bitspersample > 8):
            raise ValueError("OpenCV would misread it")
        # OpenCV reads the first page, so a private copy of the header names this one as that.
        data = np.memmap(place.path, np.uint8, "c")[:LARGEST_BUFFER]
        struct.pack_into(tiff.tiff.offsetformat, data.data, tiff.tiff.offsetsize, place.offset)
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        if (decoded := cv2.imdecode(data, flags)) is None:
            raise ValueError("OpenCV can't decode it")
        if page.photometric == PHOTOMETRIC.MINISWHITE and decoded.dtype == np.uint16:
            return cv2.bitwise_not(decoded)
        return decoded


def _is_plain(page: TiffPage) -> bool:
    """Whether tifffile decodes a page with no other library, and its values are what it shows."""
    return (
        page.compression in PLAIN_CODECS
        and page.predictor in (PREDICTOR.NONE, PREDICTOR.HORIZONTAL)
        and page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        and page.bitspersample in (8, 16, 32, 64)
        and page.tags.valueof("Orientation", 1) == 1
    )


def _check_one_axis(path: Path, tiff: TiffFile) -> None:
    if tiff.is_imagej or tiff.is_ome or tiff.is_shaped:
        series = tiff.series[0]
        sizes = series.shape[: len(series.shape) - len(series.keyframe.shape)]
        if len(sizes := tuple(size for size in sizes if size > 1)) > 1:
            raise HyperstackError(
                f"{path} holds {' x '.join(map(str, sizes))} images, as of several channels or"
                " slices at each time; save one channel and slice as a stack of its own."
            )


@contextmanager
def _opened(path: Path) -> Iterator[TiffFile]:
    try:
        # Without _multifile, an OME-TIFF would open the other files that it names.
        with path.open("rb") as file, TiffFile(file, _multifile=False) as tiff:
            yield tiff
    except (KcfError, MemoryError):
        raise
    except OSError as error:
        raise unreadable(path, error) from error
    except Exception as error:  # A damaged file can make the parser raise anything.
        raise KcfError(
            f"{path} is damaged, or a kind of TIFF that can't be read; save it again uncompressed."
        ) from error
