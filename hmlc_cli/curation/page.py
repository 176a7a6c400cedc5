"""The review page: one HTML file that holds its items, pictures, style and script."""

import base64
import hashlib
import io
import json
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any, TextIO

import numpy as np

from hmlc_cli.curation.audit import Findings
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.source import ImageSource
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.maple.images.sources import image_source
from hmlc_cli.resources import thread_count
from hmlc_cli.writing.write import TextWriter

log = logging.getLogger(__name__)

SHOWN_NEIGHBORS, SHOWN_COMPANY = 4, 2
LONGEST_TEXT, LONGEST_TITLE = 5000, 140
ALL_PIXELS = 160_000_000  # which the pictures under review share, so that a long page stays a few tens of MB
SIDES, NEIGHBOR_SIDE = (192, 512), 112


def write_page(stream: TextIO, data: DataFile, findings: Findings, runtime: Runtime) -> None:
    content = _content(data, findings, runtime)
    folder = resources.files("hmlc_cli.curation") / "review"
    page, style, script = ((folder / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With no "<" in it, nothing in the data can end its element.
    text = json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    stream.write(Template(page).substitute(style=style, script=script, digest=digest, data=text))


def _content(data: DataFile, findings: Findings, runtime: Runtime) -> dict[str, Any]:
    """Rows and classes go by their numbers, and only those that the page mentions are in it."""
    tags, hierarchy, titles = findings.evidence.tags, data.hierarchy(), data.class_names()
    spell, similar = TextWriter(io.StringIO(), "tsv").name, findings.similar()
    texts = data.text() if data.has("text") else None
    near: dict[int, list[int]] = {line: [] for line in findings.lines.tolist()}
    if similar is not None:
        for line in near:
            span = slice(*similar.indptr[line : line + 2])
            near[line] = similar.indices[span][np.argsort(similar.data[span])].tolist()
    rows: dict[int, dict[str, Any]] = {}
    for line in sorted(set(near).union(*(others[:SHOWN_NEIGHBORS] for others in near.values()))):
        row = int(tags.rows[line])
        rows[line] = {"id": data.ids[row], "tags": _line(tags.given, line)}
        if line in near:
            rows[line] |= {"cell": spell(data.ids[row]), "near": near[line][:SHOWN_NEIGHBORS]}
        if texts is not None:
            text, most = (
                (texts[row], LONGEST_TEXT) if line in near else (texts[row].partition("\n")[0], LONGEST_TITLE)
            )
            rows[line]["text"] = text[:most] + "…" * (len(text) > most)
    if data.has("images"):
        side = int(np.clip((ALL_PIXELS / max(len(near), 1)) ** 0.5, *SIDES))
        sides = {int(tags.rows[line]): side if line in near else NEIGHBOR_SIDE for line in rows}
        for about, picture in zip(rows.values(), _pictures(data, sides, runtime), strict=True):
            about["image"] = picture
    items = list(_items(findings, near))
    named = hierarchy.with_ancestors(
        findings.columns.tolist() + [c for row in rows.values() for c in row["tags"]]
    )
    classes = {
        column: {
            "name": titles[column],
            "code": data.classes[column],
            "cell": spell(data.classes[column]),
            "path": _path(hierarchy, column),
            "above": [c for c in hierarchy.with_ancestors([column]) if c != column],
        }
        for column in named
    }
    cells = [(rows[item["row"]]["id"], data.classes[item["class"]], item["given"]) for item in items]
    key = hashlib.sha256(repr((data.history(), cells)).encode(errors="replace")).hexdigest()[:24]
    return {"name": Path(data.name).name, "key": key, "classes": classes, "rows": rows, "items": items}


def _items(findings: Findings, near: dict[int, list[int]]) -> Iterator[dict[str, Any]]:
    evidence, tags = findings.evidence, findings.evidence.tags
    closed = tags.closed.sorted_indices()
    together, counts = tags.given.T.tocsr() @ closed, np.bincount(closed.indices, minlength=closed.shape[1])
    together.sort_indices()
    parts = (findings.lines, findings.columns, findings.wrong, findings.probabilities, findings.given())
    for line, column, wrong, probability, given in zip(*(part.tolist() for part in parts), strict=True):
        usual = (counts[column] - wrong) / max(len(tags.rows) - 1, 1)
        others = [tag for tag in _line(tags.given, line) if tag != column and tags.counts[tag] > 1]
        company = [(tag, int(together[tag, column]) - wrong, int(tags.counts[tag]) - 1) for tag in others]
        company.sort(key=lambda seen: (seen[1] + 0.5) / (seen[2] * usual + 0.5), reverse=not wrong)
        opinions = evidence.witnesses.opinions
        yield {
            "row": line,
            "class": column,
            "kind": "wrong" if wrong else "missing",
            "probability": round(probability, 4),
            "given": given,
            "usual": round(float(usual), 5),
            "model": round(float(np.clip(opinions[0][line, column], 0, 1)), 4) if opinions else None,
            "similar": [int(column in _line(closed, other)) for other in near[line]],
            "company": company[:SHOWN_COMPANY],
        }


def _line(matrix: Any, line: int) -> list[int]:
    return matrix.indices[matrix.indptr[line] : matrix.indptr[line + 1]].tolist()


def _path(hierarchy: Hierarchy, column: int) -> list[int]:
    """The longest way down from a root to the class's parent."""
    path: list[int] = []
    while parents := hierarchy.parents[column]:
        column = max(parents, key=hierarchy.levels.__getitem__)
        path.insert(0, column)
    return path


def _pictures(data: DataFile, sides: dict[int, int], runtime: Runtime) -> list[str | None]:
    """Each row's picture as a data URL. One that cannot be read is left out, with a warning."""
    source, faults, pictures = image_source(data, runtime.image_root), [], []

    def picture(row: int) -> str | None:
        try:
            return _data_url(source, row, sides[row])
        except HmlcError as error:
            faults.append(str(error))
            return None

    with runtime.stages("drawing the pictures") as progress, ThreadPoolExecutor(thread_count()) as pool:
        for made in pool.map(picture, sides):
            pictures.append(made)
            progress(len(pictures), len(sides))
    if faults:
        log.warning(
            "the page lacks %s (%s); if they have moved, give --image-root",
            counted(len(faults), "picture"),
            faults[0],
        )
    return pictures


def _data_url(source: ImageSource, row: int, side: int) -> str:
    image, file = source.preview(row, side).convert("RGB"), io.BytesIO()
    kind = "png" if max(image.size) <= 64 else "jpeg"
    image.thumbnail((side, side))
    image.save(file, kind, quality=72)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
