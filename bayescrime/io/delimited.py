"""Delimited text to a table of text cells."""

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import clevercsv
import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescrime.errors import InputError
from bayescrime.io.layout import HEAD_ROWS, Header, find_header, trim

_SAMPLE = 200_000  # characters in which the delimiter and the header are looked for


def decode(data: bytes, encoding: str | None) -> str:
    """Text from bytes, in `encoding` or else in UTF-8, UTF-16 or Windows-1252."""
    advice = "Pass its encoding as encoding=, such as 'big5', 'gb18030', 'shift_jis', 'cp1251' or 'cp1252'."
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"The file cannot be read with encoding={encoding!r} ({error}). {advice}"
            ) from None
    match = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"The file is not text in UTF-8, UTF-16 or Windows-1252. {advice}")
    return str(match).removeprefix("\ufeff")


def _cells(path: Path, delimiter: str, width: int) -> pa.Table:
    """`width` columns of text. A cell that is present but empty is "", and one that a short row lacks is null."""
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
            max_line_size="64000000",  # a polygon as WKT is one long cell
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
    body.write_bytes(b"".join(text.encode().split(b"\n", lines)[lines:]))
    del text
    advice = "A quotation mark or a delimiter is out of place there. Correct that row, or pass header= or delimiter=."
    try:
        table = _cells(body, delimiter, len(names) + 1)
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible")[0].split())[:400]
        raise InputError(f"The rows below line {lines} do not fit the header ({cause}). {advice}") from None
    cells = [pc.utf8_trim_whitespace(column) for column in table.columns]
    cells = [pc.if_else(pc.equal(column, ""), None, column) for column in cells]
    frame = pa.table(cells, names=table.column_names).to_pandas(
        types_mapper=lambda _: pd.StringDtype("pyarrow")
    )
    spilled = frame.iloc[:, len(written) :].notna().any(axis=1)
    if spilled.any():
        raise InputError(
            f"{spilled.sum():,} rows have more cells than the header's {len(written)}, so their values may be in the "
            f"wrong columns. The first is {delimiter.join(frame[spilled].iloc[0].fillna(''))[:200]!r}. {advice}"
        )
    # A download that was cut short ends inside a row, perhaps inside a number.
    short = table.column(len(written) - 1).is_null().to_numpy()
    cut = len(frame) > 1 and short[-1] and not short[:-1].any() and frame.iloc[-1].notna().sum() > 1
    rows = trim(frame.iloc[:-1] if cut else frame, names)
    if cut:
        rows.attrs["left_out"]["cut short at the end of the file"] = [frame.iloc[-1].dropna().iloc[0]]
    rows.attrs["delimiter"] = delimiter
    return rows
