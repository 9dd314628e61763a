"""However a table was saved, it reads as the clean file does."""

import csv
import gzip
import io
import json
import random
import zipfile
from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from reading.views import rows

from alsolike.errors import InputError
from alsolike.reading import inspect, limits, read

HEADER = ["order", "user", "item", "title", "quantity", "price", "date"]
LINES = [
    ["o1", "ana", "0042", "Café lamp", 1, 2.5, datetime(2024, 1, 15, 10, 0)],
    ["o1", "ana", "B2", 'Mug, 12" blue', 2, 1234.5, datetime(2024, 1, 15, 10, 0)],
    ["o2", "bo", "A1", "Tea set", -1, 12.0, datetime(2024, 2, 20, 23, 30)],
]
COLUMNS = ("order", "user", "item", "title", "quantity", "price", "timestamp", "event")
EXPECTED = [(*line[:4], abs(line[4]), *line[5:], "purchase" if line[4] > 0 else "return") for line in LINES]


def written(lines=LINES, header=HEADER, number=str, date=str, **dialect):
    out = io.StringIO()
    writer = csv.writer(out, **{"lineterminator": "\n", **dialect})
    writer.writerows([header, *([*line[:5], number(line[5]), date(line[6])] for line in lines)])
    return out.getvalue()


def german(number):
    return f"{number:,.2f} €".translate(str.maketrans(",.", ".,"))


def zipped(**files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.csv", content)
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for name, lines in sheets.items():
            sheet = book.add_worksheet(name)
            for number, line in enumerate(lines):
                sheet.write_row(number, 0, line)
    return out.getvalue()


CLEAN = written()
RECORDS = [dict(zip(HEADER, line, strict=True)) for line in LINES]
FORMS = {
    "clean": CLEAN,
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "double colons": "\n".join("::".join(map(str, line)) for line in [HEADER, *LINES]),
    "semicolons and decimal commas": written(delimiter=";", number=german),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "space after commas": written(delimiter="\1").replace("\1", ", "),
    "unquoted inch mark": "\n".join(";".join(map(str, line)) for line in [HEADER, *LINES]),
    "dollars and thousands": written(number="${:,.2f}".format),
    "accountants' minus": CLEAN.replace(",-1,", ",(1),"),
    "windows line ends": written(lineterminator="\r\n"),
    "old mac line ends": written(lineterminator="\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": written(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "cp1252": written(delimiter=";", number=german).encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "shop's headers": written(
        header=["Order No.", " CUSTOMER_ID", "Sku", "Product Name", "Qty", "Unit Price (€)", "OrderDate"]
    ),
    "title above": "Sales report, 2024\nUser: admin\n\n" + CLEAN,
    "separator line": "sep=;\n" + written(delimiter=";"),
    "empty rows": CLEAN.replace("\no2", "\n\n,,,,,,\n  \no2") + "\n\n",
    "totals row": CLEAN + "Total,,,,2,1249.0,\n",
    "totals under the date": CLEAN + ",,,,2,1249.0,Total\n",
    "header again": CLEAN.replace("\no2", "\n" + ",".join(HEADER) + "\no2"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spreadsheet text guard": CLEAN.replace("0042", '"=""0042"""'),
    "day first": written(date="{:%d/%m/%Y %H:%M}".format),
    "month first": written(date="{:%m/%d/%y %I:%M %p}".format),
    "month names": written(date="{:%a, %d %b %Y %H:%M:%S} GMT".format),
    "offsets": written(date=lambda at: f"{at + timedelta(hours=5.5):%Y-%m-%dT%H:%M:%S}+05:30"),
    "serial days": written(date=lambda at: (at - datetime(1899, 12, 30)) / timedelta(days=1)),
    "date and time apart": written(header=[*HEADER, "Time"], date="{:%d.%m.%Y,%H:%M}".format)
    .replace('0"\n', "0\n")
    .replace('"15', "15")
    .replace('"20', "20"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(first=written(LINES[:2]), second=written(LINES[2:])),
    "json lines": "\n".join(json.dumps(record, default=str) for record in RECORDS),
    "json with NaN": "\n".join(json.dumps(record | {"x": float("nan")}, default=str) for record in RECORDS),
    "json array": json.dumps(RECORDS, default=str, indent=1),
    "xlsx": workbook(
        Notes=[["Read me"]], Orders=[["Sales report"], [], HEADER, *LINES, ["Total", "", "", "", 2]]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(form, save):
    assert rows(read(save(FORMS[form])), *COLUMNS) == EXPECTED


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.Table.from_pylist, list])
def test_a_table_in_memory_reads_as_the_clean_file(make):
    assert rows(read(make(RECORDS)), *COLUMNS) == EXPECTED


def test_a_matrix_of_numbered_items(save):
    assert rows(read(save("Who,101,102 / ana,5, / bo,?,4")), "user", "item") == [
        ("ana", "101"),
        ("bo", "102"),
    ]


def test_columns_in_a_dict_or_without_names():
    for table in ({"user": [1], "item": [2], "rating": [3]}, pd.DataFrame([[1, 2, 3]])):
        assert rows(read(table), "user", "item", "rating") == [("1", "2", 3)]


def test_the_only_column_of_dates_is_the_time_whatever_its_name(save):
    data = read(save("user,item,birthday,t_dat / u,A,1990-05-06,2024-01-02"))
    assert rows(data, "timestamp") == [(datetime(2024, 1, 2),)]


def test_pandas_index_and_mixed_objects():
    table = pd.DataFrame({"item": [7, "A", 8]}, index=pd.Index([1.0, 2.0, 2.0], name="user"))
    assert rows(read(table), "user", "item") == [("1", "7"), ("2", "8"), ("2", "A")]


def test_a_folder_of_parquet_and_csv_leaves_out_what_is_not_events(tmp_path, save):
    pl.DataFrame(RECORDS[:2]).write_parquet(tmp_path / "a [1].parquet")
    save(written(LINES[2:]), "b.CSV")
    save("name,phone / Ana,555", "staff.csv")
    items = save("item,title / 0042,Lamp / B2,Mug / A1,Tea set", "products.csv")
    assert rows(read(tmp_path, items=items), *COLUMNS) == EXPECTED


@pytest.mark.parametrize("seed", range(25))
def test_a_random_table_in_a_random_dialect_reads_back(seed, save):
    pick = random.Random(seed)
    ids = ["007", "7", "4.20", "1e3", "NA", "a b", "x,y", "x;y", 'q"r', "é", "#1", "a/b", "9007199254740993"]
    start = datetime(2023, 1, 25)
    lines = [
        [
            f"o{number}",
            f"u{pick.randrange(9)}",
            pick.choice(ids),
            pick.choice(["Tea", "Two\nlines", "Größe; XL", "a\tb"]),
            pick.randint(1, 9),
            pick.randrange(1, 10**6) / 100,
            start + timedelta(minutes=pick.randrange(10**6) if number else 0),
        ]
        for number in range(pick.randint(1, 60))
    ]
    layout = pick.choice(["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %B %Y %H:%M"])
    text = written(
        lines,
        [pick.choice([str.upper, str.title, " {} ".format])(name) for name in HEADER],
        number=pick.choice([str, german, "£{:,.2f}".format]),
        date=lambda at: at.strftime(layout),
        delimiter=pick.choice(",;\t|"),
        quoting=pick.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
        lineterminator=pick.choice(["\n", "\r\n"]),
    )
    content = (pick.choice(["", "Report\n\n"]) + text).encode(
        pick.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    )
    data = read(save(pick.choice([bytes, gzip.compress])(content)))
    assert rows(data, *COLUMNS) == sorted(((*line, "purchase") for line in lines), key=repr)


@pytest.mark.parametrize("separator", ["\t", ",", ";", "::", " ", "|"])
def test_no_header_means_user_item_rating_timestamp(separator, save, caplog):
    path = save("1,20,4,881250949 / 2,20,3.5,881250950 / 2,30,1,881250951".replace(",", separator))
    items = save("20|Heat, The (1995)|0|1 / 30|Up|1|0", "films")
    data = read(path, items=items)
    assert rows(data, "user", "item", "rating") == [("1", "20", 4), ("2", "20", 3.5), ("2", "30", 1)]
    assert data.period[0] == 881250949
    assert data.items["title"].to_list() == ["Heat, The (1995)", "Up"]
    assert "no header" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        ",tent,stove,lamp / ana,5,?,0 / bo,,4.5,",
        "Name;tent;stove;lamp;Average / ana;5;?;0;2,5 / bo;;4,5;;4,5 / Average;5;4,5;0;",
        "Our ratings /  / user,tent,stove,lamp / ana,5,,0 / bo,-,4.5,",
        "Who,tent,stove,lamp,Remarks / ana,5,,0,cold / bo,,4.5,,",
        "film,ana,bo / tent,5, / stove,?,4.5 / lamp,0,",
        workbook(Ratings=[["", "tent", "stove", "lamp"], ["ana", 5, "?", 0], ["bo", "", 4.5]]),
    ],
    ids=range(6),
)
def test_a_wide_matrix(text, save):
    expected = [("ana", "lamp", 0), ("ana", "tent", 5), ("bo", "stove", 4.5)]
    assert rows(read(save(text)), "user", "item", "rating") == expected


def test_columns_by_header_or_number(save):
    path = save("wer,was,wann / u1,A,2024-01-05 / u2,B,2024-01-06")
    with pytest.raises(InputError, match=r"no item column.*wer, was, wann.*--column item="):
        read(path)
    data = read(path, columns={"user": "WER", "item": 2, "timestamp": "3"})
    assert rows(data, "user", "item", "timestamp")[0] == ("u1", "A", datetime(2024, 1, 5))
    with pytest.raises(InputError, match="no such column"):
        read(path, columns={"user": "wer", "item": "was", "rating": "stars"})
    with pytest.raises(InputError, match="no such role"):
        read(path, columns={"buyer": "wer"})


def test_a_role_can_be_left_unused(save):
    assert rows(read(save("user,item,score / u,A,900"), columns={"rating": ""}), "event") == [("purchase",)]


def test_an_encoding_can_be_named(save):
    path = save("user,item / u,чай", encoding="cp1251")
    assert rows(read(path, encoding="cp1251"), "item") == [("чай",)]
    with pytest.raises(InputError, match="--encoding"):
        read(path, encoding="utf-8")


def test_two_sheets_alike_need_a_choice(save):
    path = save(workbook(January=[HEADER, LINES[0]], February=[HEADER, LINES[2]]))
    with pytest.raises(InputError, match="--sheet"):
        read(path)
    assert rows(read(path, sheet="February"), *COLUMNS) == EXPECTED[2:]


def test_line_numbers_count_titles_blanks_and_cells_of_two_lines(save):
    text = 'Report /  / user,item,title / u1,A,"two\nlines" /  / u2,,x / u3,B,un,quoted / u4,C,x'
    skipped = inspect(save(text)).files[0].skipped
    assert {skip.reason[:10]: skip.lines for skip in skipped} == {"no item": [7], "more cells": [8]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "", "is empty"),
        (lambda: "user,item", "no events"),
        (lambda: 'user,item / u1,A / u2,"B / u3,C', "line 3: a quotation mark"),
        (lambda: gzip.compress(CLEAN.encode())[:-20], "cut short"),
        (lambda: gzip.compress(gzip.compress(CLEAN.encode())), "archive inside an archive"),
        (lambda: b"PAR1 and no more", "not valid Parquet"),
        (lambda: '{"user": "u", "item": "A"} / {"user": "u", ', "line 2"),
        (lambda: "<!DOCTYPE html><p>Please log in", "web page"),
        (lambda: random.Random(0).randbytes(5000), "events.csv"),
        (lambda: '{"user": "u", "item": ' + "[" * 10**5 + "]" * 10**5 + "}", "nests deeper"),
        (lambda: "user,item / u," + "x" * (limits.ID + 1), "cell longer than"),
        (lambda: "user,item,title / u,A," + "x" * (limits.FIELD + 1), "cell longer than"),
        (lambda: "user,item / u," + "x" * (limits.LINE + 1), "line longer than"),
        (lambda: "user,item" + ",x" * limits.COLUMNS, "columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_or_oversized_file_is_refused_with_the_cause(content, message, save):
    with pytest.raises(InputError, match=message):
        read(save(content()))


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped(orders=content)], ids=["gzip", "zip"])
def test_unpacking_stops_at_its_limit(pack, save, monkeypatch):
    monkeypatch.setattr(limits, "unpacked", lambda packed: limits.MIB)
    with pytest.raises(InputError, match="expands to more than"):
        read(save(pack(b"user,item\n" + b"u,A\n" * limits.MIB)))


def test_a_sheet_with_a_cell_far_away_is_refused(save):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["user", "item"])
        sheet.write("XFD1000000", "stray")
    with pytest.raises(InputError, match="too wide"):
        read(save(out.getvalue()))
