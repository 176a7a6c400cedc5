"""Moved to `delimited` and `jsonl`."""

import json
from typing import TextIO

from hmlc_cli.writing.content import Escape
from hmlc_cli.writing.delimited import cell


class TextWriter:
    def __init__(self, stream: TextIO, form: str, escape: Escape = None) -> None:
        self.is_json, self.delimiter, self.escape = form == "jsonl", "\t" if form == "tsv" else ",", escape

    def name(self, name: str) -> str:
        if self.is_json:
            return json.dumps(name, ensure_ascii=self.escape is not None).replace("\x7f", "\\u007f")
        return cell(name, self.delimiter, self.escape)
