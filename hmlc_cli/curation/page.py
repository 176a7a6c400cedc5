"""The review page: one HTML file that holds its items, vocabulary, pictures, style and scripts."""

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
from scipy.sparse import csr_array

from hmlc_cli.curation.evidence import Evidence
from hmlc_cli.curation.findings import KINDS, Findings
from hmlc_cli.data.amendments import comes_with_ancestors
from hmlc_cli.data.closure import given_positives
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.rows import image_source
from hmlc_cli.progress import tracked
from hmlc_cli.resources import thread_count
from hmlc_cli.writing.delimited import cell as as_cell

log = logging.getLogger(__name__)

SCRIPTS = ("classes.js", "answers.js", "record.js", "page.js")
SHOWN_OFFERS, SHOWN_NEIGHBORS, SHOWN_COMPANY = 5, 4, 2
LONGEST_TEXT, LONGEST_TITLE = 5000, 140
ALL_PIXELS = 160_000_000  # which the pictures under review share, so that a long page stays a few tens of MB
SIDES, NEIGHBOR_SIDE = (192, 512), 112


def write_page(stream: TextIO, data: DataFile, findings: Findings, image_root: str | None) -> None:
    folder = resources.files("hmlc_cli.curation") / "review"
    page, style, *scripts = (
        (folder / name).read_text("utf-8") for name in ("page.html", "page.css", *SCRIPTS)
    )
    script = "\n".join(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    content = json.dumps(_content(data, findings, image_root), separators=(",", ":"), allow_nan=False)
    content = content.replace("<", "\\u003c")  # so that nothing in the data can end its element
    stream.write(Template(page).substitute(style=style, script=script, digest=digest, data=content))


def _content(data: DataFile, findings: Findings, image_root: str | None) -> dict[str, Any]:
    """Rows and classes go by their numbers. The file's classes come first, then its vocabulary's others."""
    alternatives, items = findings.alternatives(), []
    for at, (row, column) in enumerate(zip(findings.rows.tolist(), findings.columns.tolist(), strict=True)):
        offers = [other for other in _best_first(alternatives, at) if other != column][:SHOWN_OFFERS]
        kind, probability = KINDS[findings.kinds[at]], round(float(findings.probabilities[at]), 4)
        items.append(
            {"row": row, "class": column, "kind": kind, "probability": probability, "offers": offers}
        )
    near: dict[int, list[int]] = {item["row"]: [] for item in items}
    if evidence := findings.evidence:
        tags = evidence.tags
        for item, facts in zip(items, _facts(findings, evidence), strict=True):
            item |= facts
        for row, group in zip(near, tags.groups_of(np.array(list(near), np.intp)), strict=True):
            others = _best_first(evidence.similar, group)
            near[row] = tags.rows[tags.firsts[others[:SHOWN_NEIGHBORS]]].tolist()
    rows = _rows(data, near, image_root)
    classes = list(_classes(data.hierarchy().joined(data.vocabulary())))
    # The browser keeps answers by these numbers, so any other page must have another key.
    cells = [(rows[item["row"]]["id"], rows[item["row"]]["labels"], item["class"]) for item in items]
    key = hashlib.sha256(json.dumps([data.history(), cells, classes]).encode()).hexdigest()[:24]
    nested = not (data.has("labels") and comes_with_ancestors(data, "labels"))
    name = Path(data.name).name
    return {"name": name, "key": key, "nested": nested, "classes": classes, "rows": rows, "items": items}


def _classes(vocabulary: Hierarchy) -> Iterator[dict[str, Any]]:
    """The first parent lies on the longest way down from a root. `cell` is how the answers spell a class."""
    for name, title, parents in zip(vocabulary.names, vocabulary.titles, vocabulary.parents, strict=True):
        about = vocabulary.about(name)
        code = name if name != title else about.code
        aliases = [other for other in (about.code, *about.aliases) if other and other != code]
        cell = as_cell(name) if as_cell(name) != (code or title) else None
        optional = {"code": code, "aliases": aliases, "cell": cell}
        parents = sorted(parents, key=lambda parent: -vocabulary.levels[parent])
        yield {"name": title, "parents": parents} | {key: value for key, value in optional.items() if value}


def _rows(data: DataFile, near: dict[int, list[int]], image_root: str | None) -> dict[int, dict[str, Any]]:
    """The rows under review, and more briefly those that are `near` them."""
    labels = given_positives(data, "labels") if data.has("labels") else csr_array((data.n_rows, 1))
    texts = data.text() if data.has("text") else None
    rows: dict[int, dict[str, Any]] = {}
    for row in sorted(set(near).union(*near.values())):
        rows[row] = {"id": data.ids[row], "labels": _best_first(labels, row)}
        if row in near:
            rows[row] |= {"cell": as_cell(data.ids[row]), "near": near[row]}
        if texts is not None:
            most = LONGEST_TEXT if row in near else LONGEST_TITLE
            rows[row]["text"] = texts[row][:most] + "…" * (len(texts[row]) > most)
    if data.has("images"):
        side = int(np.clip((ALL_PIXELS / max(len(near), 1)) ** 0.5, *SIDES))
        sides = {row: side if row in near else NEIGHBOR_SIDE for row in rows}
        for about, picture in zip(rows.values(), _pictures(data, sides, image_root), strict=True):
            about["image"] = picture
    return rows


def _facts(findings: Findings, evidence: Evidence) -> Iterator[dict[str, Any]]:
    """For each finding, how many of some other rows have the class, and of how many; and a model's score."""
    tags = evidence.tags
    closed = tags.closed[tags.firsts]
    together = (tags.by_group.T.tocsr() @ closed).sorted_indices()
    groups = tags.groups_of(findings.rows)
    scores = [each.at(groups, findings.columns).clip(0, 1) for each in evidence.scores]
    for at, (group, column, *similar) in enumerate(
        zip(groups, findings.columns, *findings.similar(), strict=True)
    ):
        own = int(column in _best_first(closed, group))
        usual = [int(tags.closed_counts[column]) - own, len(tags.firsts) - 1]
        others = [tag for tag in _best_first(tags.by_group, group) if tag != column and tags.counts[tag] > 1]
        company = [(tag, int(together[tag, column]) - own, int(tags.counts[tag]) - 1) for tag in others]
        # The tags that speak most against a given class, or for a missing one.
        share = usual[0] / max(usual[1], 1)
        company.sort(key=lambda seen: (seen[1] + 0.5) / (seen[2] * share + 0.5), reverse=not own)
        facts = {"similar": list(map(int, similar)), "company": company[:SHOWN_COMPANY], "usual": usual}
        yield facts | ({"score": round(float(scores[0][at]), 4)} if scores else {})


def _best_first(matrix: csr_array, line: int) -> list[int]:
    span = slice(*matrix.indptr[line : line + 2])
    return matrix.indices[span][np.argsort(-matrix.data[span].astype(float), kind="stable")].tolist()


def _pictures(data: DataFile, sides: dict[int, int], image_root: str | None) -> list[str | None]:
    """Each row's picture as a data URL. Where a few cannot be read, the page says so in their place."""
    source, faults = image_source(data, image_root), []

    def picture(row: int) -> str | None:
        try:
            image, file = source.preview(row, sides[row]).convert("RGB"), io.BytesIO()
        except HmlcError as error:
            faults.append(str(error))
            return None
        kind = "png" if max(image.size) <= 64 else "jpeg"
        image.thumbnail((sides[row], sides[row]))
        image.save(file, kind, quality=72)
        return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"

    with ThreadPoolExecutor(thread_count()) as pool:
        pictures = list(tracked("drawing the pictures", pool.map(picture, sides), len(sides)))
    if faults and not any(pictures):
        raise HmlcError(
            f"no picture for the page can be read ({faults[0]}); give --image-root if they have moved"
        )
    if faults:
        log.warning("the page lacks %s (%s)", counted(len(faults), "picture"), faults[0])
    return pictures
