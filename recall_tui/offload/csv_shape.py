"""CSV and TSV. Logs and source code have commas and tabs too, so a table needs a header that reads like one."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from recall_tui.checks import MAX_BYTES
from recall_tui.offload.csv_columns import is_number, typed_column
from recall_tui.offload.records import ParsedRecords, UnreadableError, line_list
from recall_tui.text import compact_json, one_line, plural

MAX_TITLE_ROWS = 8
MAX_COLUMNS = 20_000

_DELIMITERS = ",\t;|"
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 400_000
_MAX_COLUMN_NOTES = 3
_SEPARATOR_LINE = re.compile(r'\s*"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_NOT_A_NAME = re.compile(r'[{}=;`"\t→]|:\d|-\d+-.*\s|^[-+*/@<>\[]|^\d+[:.]\s|[:(]$|^[^(]*\)|\([^)]*$|\w/\w+[/.]\w')
_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)
_FENCE = re.compile("`{3,}")
_PERIOD = re.compile(r"(?:19|20)\d\d")
_PLAIN_NAME = re.compile(r"[^\W\d][\w.-]*(?: [\w.-]+){0,2}")

_Row = tuple[int, list[str]]  # The line on which it starts, and its cells.


def read_csv(text: str) -> ParsedRecords | None:
    delimiters = _DELIMITERS
    if declared := _SEPARATOR_LINE.match(text):
        delimiters, text = declared[1], text[declared.end() :]
    tables = []
    for delimiter in delimiters:
        sample = list(islice(_rows(text[:_SAMPLE_CHARACTERS], delimiter, strict=False), _SAMPLE_ROWS))
        if (header := _header_index([cells for _, cells in sample])) is not None:
            tables.append((len(sample[header][1]), -header, delimiter))
    if not tables:
        return None
    _, negative_header, delimiter = max(tables)
    return _table(list(_rows(text, delimiter, strict=True)), -negative_header, delimiter)


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[_Row]:
    """The rows that are not blank, without the spaces around their cells."""
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(trimmed := [cell.strip() for cell in cells]):
                yield line, trimmed
            line = reader.line_num + 1
    except csv.Error as error:
        raise UnreadableError(f"it starts like CSV but a quote on line {line} is not closed properly") from error


def _header_index(rows: list[list[str]]) -> int | None:
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return None
    usual = widths.most_common(1)[0][0]
    filled = max(_filled(cells) for cells in rows if len(cells) == usual)
    for index, cells in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if _filled(cells) >= 2 and _filled(cells) * 2 > filled and len(cells) >= usual - 1:
            body = rows[index + 1 :]
            regular = sum(len(row) in (usual, len(cells)) for row in body)
            is_table = regular >= max(1, index, min(len(body) * 0.8, len(body) - 1), len(body) / 2)
            return index if is_table and _is_header(cells, body) else None
    return None


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_header(names: list[str], body: list[list[str]]) -> bool:
    named = [name for name in names if name]
    if len(names) > MAX_COLUMNS or is_number(named[0]) or any(len(name) > 120 for name in named):
        return False
    if any(is_number(name) and not _PERIOD.fullmatch(name) for name in named):
        return False
    if sum(bool(_NOT_A_NAME.search(name)) for name in named) * 4 > len(named):
        return False
    body = [row for row in body if row != names]
    columns = [[row[n] for row in body if n < len(row) and row[n]] for n in range(len(names))]
    if not names[0] and not columns[0] and len(named) < 3:  # Indented code.
        return False
    if sum(name in column for name, column in zip(names, columns, strict=True)) * 3 >= len(named):
        return False
    if any(
        sum(cell[-1].isdigit() and not cell[0].isalpha() for cell in column) * 2 > len(column) for column in columns
    ):
        return True
    # With no figures to tell the header from the rows, prose and lists in code must not pass.
    is_prose = sum(row[-1].endswith((".", ";", ")", ":")) for row in body) * 2 > len(body) and len(named) < 3
    plain = sum(bool(_PLAIN_NAME.fullmatch(name)) and not name.endswith(".") for name in named)
    return len(body) >= 2 and bool(names[-1] or columns[-1]) and not is_prose and plain * 4 > len(named) * 3


def _is_footer(cells: list[str], header: list[str]) -> bool:
    """Say whether a row is a total or a remark, which as a record would double sums or change a column's type."""
    return (len(cells) == 1 and _filled(header) > 2) or bool(_TOTAL.fullmatch(cells[0]) or _FENCE.fullmatch(cells[0]))


def _table(rows: list[_Row], header_index: int, delimiter: str) -> ParsedRecords:
    header, notes = rows[header_index][1], []
    if titles := rows[:header_index]:
        title = one_line(" ".join(titles[0][1]), 60)
        notes.append(f"Skipped {line_list([line for line, _ in titles])} above the header: {title}")
    body = rows[header_index + 1 :]
    if repeats := [line for line, cells in body if cells == header]:
        notes.append(f"Skipped the repeated header on {line_list(repeats)}.")
        body = [row for row in body if row[1] != header]
    while len(body) > 1 and _is_footer(body[-1][1], header):
        line, footer = body.pop()
        notes.append(f"Skipped the footer on line {line}: {one_line(' '.join(footer), 60)}")
    if short := [line for line, cells in body if _filled(header[len(cells) :])]:
        notes.append(f"{plural(len(short), 'row')} with too few cells, read as null: {line_list(short)}.")
    extras = {line: cells[len(header) :] for line, cells in body if _filled(cells[len(header) :])}
    if extras:
        notes.append(f"{plural(len(extras), 'row')} with too many cells, kept in _extra: {line_list(list(extras))}.")

    taken, renamed, doubts, columns = {"_extra"} if extras else set[str](), [], [], []
    for index, written in enumerate(header):
        cells = [row[index] if index < len(row) else None for _, row in body]
        if not written and not any(cells):
            continue
        name = written or f"column_{index + 1}"
        while name in taken:
            name += f"_{index + 1}"
        taken.add(name)
        if name != written:
            renamed.append(name)
        literals, doubt = typed_column(name, cells, delimiter)
        doubts += [doubt] if doubt else []
        key = compact_json(name)
        columns.append([f"{key}:{literal}" for literal in literals])
    if renamed:
        notes.append(f"Named empty or duplicate headers: {one_line(', '.join(renamed), 100)}.")
    notes += doubts[:_MAX_COLUMN_NOTES]
    if unlisted := doubts[_MAX_COLUMN_NOTES:]:
        notes.append(f"The numbers of {plural(len(unlisted), 'more column')} are in doubt too.")
    lines = [
        "{" + ",".join(members) + (f',"_extra":{compact_json(extras[line])}}}' if line in extras else "}")
        for (line, _), members in zip(body, zip(*columns, strict=True), strict=True)
    ]
    return ParsedRecords("csv", lines, tuple(notes))
