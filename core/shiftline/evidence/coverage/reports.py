"""Reading which lines ran from an LCOV or Cobertura report."""

import posixpath
from collections.abc import Iterator
from xml.etree import ElementTree


def lines_by_file(text: str) -> dict[str, dict[int, bool]]:
    """For each file in the report, map every executable line to whether it ran."""
    files: dict[str, dict[int, bool]] = {}
    for path, line, hits in _cobertura(text) if text.lstrip("\ufeff \r\n").startswith("<") else _lcov(text):
        lines = files.setdefault(posixpath.normpath(path), {})
        lines[line] = lines.get(line, False) or hits > 0
    return files


def _lcov(text: str) -> Iterator[tuple[str, int, float]]:
    path = ""
    for row in text.lstrip("\ufeff").splitlines():
        kind, _, value = row.strip().partition(":")
        if kind == "SF":
            path = value
        elif kind == "DA":
            line, hits = value.split(",")[:2]
            yield path, int(line), float(hits)


def _cobertura(text: str) -> Iterator[tuple[str, int, float]]:
    root = ElementTree.fromstring(text.lstrip("\ufeff \r\n"))
    sources = [(source.text or "").strip() for source in root.iter("source")]
    for group in root.iter("class"):
        path = group.attrib["filename"]
        if len(sources) == 1:
            path = posixpath.join(sources[0], path)
        for line in group.iter("line"):
            yield path, int(line.attrib["number"]), float(line.attrib["hits"])
