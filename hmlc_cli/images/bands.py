"""Name the bands of an image, and recognise an image that is kept as one file per band.

Such an image has the path that a shell would expand to its files: ``patch/patch_{B01,B02}.tif``.
"""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hmlc_cli.errors import HmlcError, counted

Bands = tuple[int | str, ...]  # numbers from 1, or the names that band files end in

BUNDLE_MAGIC = b"PK\3\4"
_NAME = r"B\d{1,2}A?|[HV]{2}"  # Sentinel-2 and Landsat bands, and radar polarisations
_MEMBER = rf"(?:{_NAME})(?:_\d+m)?"
_BAND_FILE = re.compile(rf"(|.*[/_.-])({_MEMBER})(\.tiff?)", re.IGNORECASE)
_BAND_FILES = re.compile(rf"(.*)\{{({_MEMBER}(?:,{_MEMBER})+)\}}(\.tiff?)", re.IGNORECASE)


def parse_bands(text: str) -> Bands:
    """Read ``4,3,2`` or ``B04,B03,B02``."""
    parts = text.upper().replace(",", " ").split()
    if not parts or not all(re.fullmatch(rf"0*[1-9]\d*|{_NAME}", part, re.ASCII) for part in parts):
        raise HmlcError(
            f"--bands {text}: give numbers counted from 1, such as 4,3,2, "
            "or the endings of band files, such as B04,B8A or VV,VH; without --bands, all are used"
        )
    return tuple(int(part) if part.isdecimal() else part for part in parts)


def stored_bands(bands: Bands | None) -> Bands | None:
    """As an attribute, whose items have one type."""
    return tuple(map(str, bands)) if bands and names_files(bands) else bands


def read_bands(attribute: Any) -> Bands | None:
    return None if attribute is None else parse_bands(" ".join(map(str, np.ravel(attribute))))


def names_files(bands: Bands | None) -> bool:
    """Whether these bands can only be found in band files."""
    return any(isinstance(band, str) for band in bands or ())


def same_bands(some: Bands, others: Bands) -> bool:
    """Whether two choices agree, however each is spelled."""
    return list(map(_order, some)) == list(map(_order, others))


def band_positions(bands: Bands, count: int, names: Sequence[str] | None) -> list[int]:
    """Where each band lies among an image's `count`. Among band files, 4 and B4 both mean B04."""
    if names is not None:
        keys = [_order(name) for name in names]
        wanted = [_order(band) for band in bands]
        if lacking := [str(band) for band, key in zip(bands, wanted, strict=True) if key not in keys]:
            raise HmlcError(f"it has no file for band {', '.join(lacking)}, only for {', '.join(names)}")
        return [keys.index(key) for key in wanted]
    if names_files(bands):
        raise HmlcError(
            f"its bands have no names, so {','.join(map(str, bands))} cannot be found; "
            "give one file per band, or import it with their numbers as --bands"
        )
    positions = [int(band) - 1 for band in bands]
    if max(positions) >= count:
        raise HmlcError(f"it has {counted(count, 'band')}, but --bands asks for band {max(positions) + 1}")
    return positions


def band_groups(paths: Iterable[str]) -> dict[str, list[str]]:
    """The files that differ only in a band's name, under their joint path."""
    members: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for path in paths:
        if found := _BAND_FILE.fullmatch(path):
            members[found[1], found[3]].append(found[2])
    joint = (
        f"{start}{{{','.join(sorted(names, key=_order))}}}{end}"
        for (start, end), names in members.items()
        if len(names) > 1
    )
    return {path: list(band_files(path).values()) for path in joint}


def band_files(path: str) -> dict[str, str]:
    """The file of each band of a joint path; nothing for any other path."""
    found = _BAND_FILES.fullmatch(path)
    return {name: found[1] + name + found[3] for name in found[2].split(",")} if found else {}


def surely_bands(path: str) -> bool:
    """Whether a joint path names a band that no well of a plate is called, such as B8A, B04_10m or VV."""
    return not all(re.fullmatch(r"B\d+", name, re.IGNORECASE) for name in band_files(path))


def group_name(path: str) -> str:
    """A joint path without its bands: ``a/x_{VH,VV}.tif`` gives ``a/x``, and ``x/x_{VH,VV}.tif`` ``x``."""
    folder, stem = posixpath.split(path[: path.rindex("{")])
    return folder if stem[:-1] in ("", posixpath.basename(folder)) else posixpath.join(folder, stem[:-1])


def band_name(member: str) -> str:
    """Without the resolution that Sentinel-2 products append."""
    return member.partition("_")[0].upper()


def bundle(files: dict[str, bytes]) -> bytes:
    """Band files as one ZIP archive, which is the same whenever they are."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def unbundle(data: bytes) -> dict[str, bytes]:
    """The band files of a bundle; nothing for any other archive."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        plain = all(
            re.fullmatch(_MEMBER, item.filename, re.IGNORECASE) and item.compress_type == zipfile.ZIP_STORED
            for item in archive.infolist()
        )
        return {name: archive.read(name) for name in archive.namelist()} if plain else {}


def _order(member: int | str) -> tuple[int, str]:
    """B8 comes before B8A, and that before B09."""
    name = band_name(member) if isinstance(member, str) else f"B{member}"
    found = re.fullmatch(r"B(\d+)(A?)", name)
    return (int(found[1]), found[2]) if found else (100, name)
