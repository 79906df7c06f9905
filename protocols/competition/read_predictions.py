"""Reading an entrant's CSV. All its faults are reported at once.

Only ids are checked, so an error says nothing about labels, or about which probes are public.
"""

import csv
import io
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...harness.errors import GaitbenchError
from ...harness.files.csv_table import Problem, find_header, plain_label, records
from ...harness.files.workbook import as_csv
from .export_format import ID_LENGTH
from .key import KnownIds
from .predictions import GALLERY, PROBE, REST, REST_ROW, Predictions, RankedLists, rank_columns

SHOWN = 20
_LONGEST_ID = 40


class RefusedError(GaitbenchError):
    """A CSV has faults. `faults` lists all the ids or lines for each; the message has some."""

    def __init__(self, name: str, faults: dict[str, list[str]], advice: str) -> None:
        self.faults = faults
        lines = []
        for fault, found in faults.items():
            more = f" and {len(found) - SHOWN:,} more" if len(found) > SHOWN else ""
            lines.append(f"\n  - {fault} ({len(found):,}): {', '.join(found[:SHOWN])}{more}")
        super().__init__(f"{name} is refused, and counts as no entry.{''.join(lines)}\n{advice}")


def read_predictions(content: bytes, name: str, sides: KnownIds, depth: int) -> Predictions:
    """Read a CSV's bytes. Ranks beyond `depth`, and other columns, are ignored."""
    longest = (ID_LENGTH + 1) * max(map(len, sides.galleries.values()))  # A tie of a whole gallery.
    csv.field_size_limit(max(csv.field_size_limit(), longest))
    faults: dict[str, dict[str, None]] = defaultdict(dict)  # Ordered sets.
    lines: dict[str, dict[str, int]] = {gallery: {} for gallery in sides.galleries}
    listed = {gallery: array("q") for gallery in sides.galleries}
    for line, (probe, gallery, *ranked) in _rows(content, name, depth, faults):
        if probe not in sides.probes:
            faults["Unknown probes"][_shown(probe, line)] = None
        if gallery not in sides.galleries:
            faults["Unknown galleries"][_shown(gallery, line)] = None
        if probe not in sides.probes or gallery not in sides.galleries:
            continue
        if (first := lines[gallery].setdefault(probe, line)) != line:
            faults["Repeated probes"][f"{probe} (lines {first} and {line})"] = None
        walks, seen = sides.galleries[gallery], set()
        for cell, text in enumerate(ranked):
            for walk in text.split():
                if REST in seen:
                    faults[f"Rows that go on after {REST}"][f"{probe} (line {line})"] = None
                elif walk in seen:
                    faults["Walks repeated in a row"][f"{walk} (line {line})"] = None
                elif walk not in walks and walk != REST:
                    faults["Unknown walks, or another gallery's"][_shown(walk, line)] = None
                else:
                    seen.add(walk)
                    listed[gallery].extend((sides.probes[probe], cell, walks.get(walk, REST_ROW)))
        if not any(ranked):
            faults["Rows that list no walk"][f"{probe} (line {line})"] = None
    for probe in sides.probes:
        if lacking := [gallery for gallery, held in lines.items() if probe not in held]:
            some = f" (with {' '.join(lacking)})" if len(lacking) < len(lines) else ""
            faults["Missing probes"][probe + some] = None
    if faults:
        advice = "Give one row for each probe and gallery, as `gaitbench predict` does."
        if "Unknown probes" in faults and not any(lines.values()):
            advice = "No row is of this competition. Was it made from another one's export?"
        raise RefusedError(name, {fault: list(found) for fault, found in faults.items()}, advice)
    return Predictions({gallery: _in_order(values) for gallery, values in listed.items()})


def _rows(
    content: bytes, name: str, depth: int, faults: dict[str, dict[str, None]]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line, with its probe, its gallery and its ranks."""
    wanted = [PROBE, GALLERY, *rank_columns(depth)]
    required = [{column} for column in wanted[:3]]
    content = as_csv(content, name, required)
    if b"\0" in content:
        raise GaitbenchError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8", and unzipped.')
    # Ids are ASCII, so another code page can only damage a title or a comment.
    lines = list(io.StringIO(content.decode("utf-8-sig", "replace").lower(), newline=None))
    if not (found := find_header(lines, required)):
        first = next((line.strip() for line in lines if line.strip()), "")
        raise GaitbenchError(
            f"{name} has no header such as {','.join(wanted[:4])}. It starts with {first[:80]!a}. "
            "Send the file that `gaitbench predict` writes from the export."
        )
    problems: list[Problem] = []
    rows = records(lines, *found, problems)
    header = [plain_label(cell) for cell in next(rows, (0, []))[1]]
    ranks = [column for column in wanted[2:] if column in header]
    doubled = any(header.count(column) > 1 for column in wanted)
    if doubled or not {*wanted[:3]} <= {*header} or ranks != wanted[2 : 2 + len(ranks)]:
        raise GaitbenchError(
            f"{name} repeats or skips a column. Give each of these once: {','.join(wanted)}"
        )
    places = [header.index(column) for column in (PROBE, GALLERY, *ranks)]
    for line, cells in rows:
        if any(cells[len(header) :]):
            faults["Lines with more cells than the header"][str(line)] = None
        cells += [""] * (len(header) - len(cells))
        row = [cells[place] for place in places]
        if any(row) and row[:2] != wanted[:2]:
            yield line, row
    for line, text in problems:
        faults["Lines that can't be read"][f"{line} ({text})"] = None


def _shown(text: str, line: int) -> str:
    """Return an entrant's text for a message: short, and with control characters escaped."""
    plain = re.fullmatch(rf"[a-z0-9]{{1,{_LONGEST_ID}}}", text)
    return f"{text if plain else ascii(text[:_LONGEST_ID])} (line {line})"


def _in_order(values: "array[int]") -> RankedLists:
    table = np.frombuffer(values, np.int64).reshape(-1, 3)
    return RankedLists(*table[np.argsort(table[:, 0], kind="stable")].T)
