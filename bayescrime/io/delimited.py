"""Delimited text to a table of text cells."""

import contextlib
import csv
import io
import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path

import clevercsv
import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescrime.errors import InputError
from bayescrime.io.layout import HEAD_ROWS, Header, find_header, trim
from bayescrime.io.tally import warn

_END = "end of body"  # DuckDB drops all that follows an unclosed quotation mark, which would include this
_SAMPLE = 200_000  # characters in which the delimiter and the header are looked for
# Three accented letters in a row are another script, and "Ã±" is UTF-8 in a file of mixed encodings.
_NOT_WESTERN = re.compile(rb"[\x80-\x9f\xa1-\xff]{3}|\xc3[\xa1-\xbf]")


def decode(data: bytes, encoding: str | None) -> str:
    """Text from bytes, in `encoding` or else in UTF-8, UTF-16 or Windows-1252.

    Statistical detectors are no use on tables: they read a UTF-8 minus sign as "âˆ’" and refuse "Ñuñoa".
    """
    for codec in [encoding] if encoding else [json.detect_encoding(data), "cp1252"]:
        with contextlib.suppress(LookupError, UnicodeError):
            if encoding or codec != "cp1252" or not _NOT_WESTERN.search(data):
                return data.decode(codec).removeprefix("\ufeff")
    raise InputError(
        f"The file is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Pass its encoding as "
        "encoding=, such as 'big5', 'gb18030', 'shift_jis', 'cp1251' or 'cp1252'."
    )


def _cells(path: Path, delimiter: str, width: int) -> pa.Table:
    """`width` columns of text. An empty cell is "", and one that a short row lacks is null."""
    with duckdb.connect() as connection:
        return connection.read_csv(
            str(path),
            columns={f"c{i}": "VARCHAR" for i in range(width)},
            auto_detect=False,
            header=False,
            sep=delimiter,
            quotechar='"',
            escapechar='"',
            na_values="\x00",
            null_padding=True,
            parallel=False,
            max_line_size=64_000_000,  # a polygon as WKT is one long cell
        ).to_arrow_table()


def read_delimited(
    path: Path,
    scratch: Path,
    wanted: Sequence[str],
    encoding: str | None,
    header: Header,
    delimiter: str | None,
) -> pd.DataFrame:
    """The table in a text file. Its delimiter is in `attrs["delimiter"]`."""
    text = decode(path.read_bytes(), encoding).replace("\r\n", "\n").replace("\r", "\n").replace("\x00", "")
    sample = text[: text.find("\n", _SAMPLE) + 1 or None]
    if delimiter is None:
        top = "\n".join(line[:5000] for line in sample.split("\n")[:40])
        dialect = clevercsv.Detector().detect(top, delimiters=[",", ";", "\t", "|"]) if top.strip() else None
        delimiter = (dialect and dialect.delimiter) or ","
    if len(delimiter) != 1:
        raise InputError(f"delimiter={delimiter!r} must be one character.")
    csv.field_size_limit(max(csv.field_size_limit(), len(sample)))
    reader = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
    head = [(row, reader.line_num) for row in itertools.islice(reader, HEAD_ROWS)]
    names, first = find_header([row for row, _ in head], header, wanted)
    written, lines = head[first - 1]

    body = scratch / "body.csv"
    body.write_bytes(b"".join(text.encode().split(b"\n", lines)[lines:]) + f"\n{_END}\n".encode())
    del text
    advice = "Look there for a stray quotation mark or delimiter, or pass header= or delimiter=."
    try:
        table = _cells(body, delimiter, len(names) + 1)
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible")[0].split())[:400]
        raise InputError(f"The rows below line {lines} do not fit the header ({cause}). {advice}") from None
    if table["c0"][-1:].to_pylist() != [_END]:
        raise InputError(
            f"A quotation mark is never closed, near line {lines + len(table):,}. Remove or close it."
        )
    table = table.slice(0, len(table) - 1)
    cells = [pc.utf8_trim_whitespace(column) for column in table.columns]
    cells = [pc.if_else(pc.equal(column, ""), None, column) for column in cells]
    frame = pa.table(cells, names=table.column_names).to_pandas(
        types_mapper=lambda _: pd.StringDtype("pyarrow")
    )
    spilled = frame.iloc[:, len(written) :].notna().any(axis=1)
    if spilled.any():
        raise InputError(
            f"{spilled.sum():,} rows have more cells than the header's {len(written)}, so their values may "
            "be in the wrong columns. The first is "
            f"{delimiter.join(frame[spilled].iloc[0].fillna(''))[:200]!r}. {advice}"
        )
    whole_row = rf"\n(?:[^\n{re.escape(delimiter)}]*{re.escape(delimiter)}){{{max(len(written) - 1, 2)}}}.*\n"
    for name, column in zip(names, cells, strict=False):
        if (
            pc.any(pc.match_substring(column, "\n")).as_py()
            and pc.any(pc.match_substring_regex(column, whole_row)).as_py()
        ):
            warn(f"A cell in column {name!r} seems to hold whole rows, which are then not counted. {advice}")
    # A download that was cut short ends inside a row, perhaps inside a number.
    short = table.column(len(written) - 1).is_null().to_numpy()
    cut = len(frame) > 1 and short[-1] and not short[:-1].any() and frame.iloc[-1].notna().sum() > 1
    rows = trim(frame.iloc[:-1] if cut else frame, names)
    if cut:
        rows.attrs["left_out"]["cut short at the end of the file"] = [frame.iloc[-1].dropna().iloc[0]]
    rows.attrs["delimiter"] = delimiter
    return rows
