"""`an.read`: each layout and type of file, as programs and people save them."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import naive
import pandas as pd
import pytest
from assertions import expect_error
from naive import list_baskets, to_dict

import apriori_numba as an
from apriori_numba.io import source

BASKETS = [["bread", "salt, fine"], ["bread"], ["007", "NA", "bread"], ["NA", "thé"]]
ITEMS = ["007", "NA", "bread", "salt, fine", "thé"]


def to_rows(layout, baskets):
    """Write baskets in a layout. Returns the rows, and the options that read them."""
    items = sorted({item for basket in baskets for item in basket})
    if layout == "baskets":
        return baskets, {}
    if layout == "long":
        rows = [[f"k{key}", "1", item] for key, basket in enumerate(baskets) for item in basket]
        return [["Order", "Qty", "Item"], *rows], {"by": "order", "item": "ITEM", "quantity": "qty"}
    if layout == "onehot":
        return [items, *([str(int(item in basket)) for item in items] for basket in baskets)], {}
    rows = ([item if item in basket else "" for item in items] for basket in baskets)
    return [[f"c{index}" for index in range(len(items))], *rows], {"layout": "table"}


def to_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def list_values(data):
    return [sorted(item.rpartition("=")[2] for item in basket) for basket in list_baskets(data)]


SERIALIZERS = {
    "clean": to_csv,
    "semicolons": lambda rows: to_csv(rows, delimiter=";"),
    "tabs": lambda rows: to_csv(rows, delimiter="\t"),
    "byte order mark": lambda rows: "\ufeff" + to_csv(rows),
    "crlf": lambda rows: to_csv(rows, lineterminator="\r\n"),
    "cr": lambda rows: to_csv(rows, lineterminator="\r"),
    "no last line end": lambda rows: to_csv(rows)[:-1],
    "quotes": lambda rows: to_csv(rows, quoting=csv.QUOTE_ALL),
    "spaces": lambda rows: to_csv([[f" {cell} " for cell in row] for row in rows]),
    "spaces before quotes": lambda rows: to_csv(rows, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "blank rows": lambda rows: "\n" + to_csv(rows).replace("\n", "\n\n  \n,,\n,,,,\n"),
    "title": lambda rows: "Sales of the first quarter\n\n" + to_csv(rows),
    "padded title": lambda rows: "Exported: today;;\n;;\n" + to_csv(rows, delimiter=";"),
    "separator line": lambda rows: "sep=;\n" + to_csv(rows, delimiter=";"),
    "trailing separators": lambda rows: to_csv([[*row, ""] for row in rows]),
}


@pytest.mark.parametrize("save", SERIALIZERS.values(), ids=SERIALIZERS)
@pytest.mark.parametrize("layout", ["baskets", "long", "onehot", "table"])
def test_csv_dialects(read, layout, save):
    rows, options = to_rows(layout, BASKETS)
    assert list_values(read(save(rows), **options)) == BASKETS


def compress_zip(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("inner.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "suffix", [".csv", ".csv.gz", ".csv.bz2", ".csv.xz", ".zip", ".xlsx", ".parquet"]
)
@pytest.mark.parametrize("layout", ["baskets", "long", "onehot", "table"])
def test_write_read_and_mine(tmp_path, layout, suffix):
    path = tmp_path / f"data{suffix}"
    for seed in range(3):
        baskets = [
            sorted({f"i{item}" for item in b}) for b in naive.make_random_baskets(seed, 70) if b
        ]
        rows, options = to_rows(layout, baskets)
        if suffix == ".parquet" and layout == "baskets":
            pd.DataFrame({"items": baskets}).to_parquet(path)
        elif suffix == ".parquet":
            frame = pd.DataFrame(rows[1:], columns=rows[0], index=range(1, 2 * len(rows) - 1, 2))
            frame.replace({"": None, "0": 0, "1": 1}).infer_objects().to_parquet(path, index=True)
        elif suffix == ".xlsx":
            padded = [row + [None] * (max(map(len, rows)) - len(row)) for row in rows]
            pd.DataFrame(padded).to_excel(path, header=False, index=False, startrow=2)
        else:
            pack = {
                ".gz": gzip.compress,
                ".bz2": bz2.compress,
                ".xz": lzma.compress,
                ".zip": compress_zip,
            }
            path.write_bytes(pack.get(path.suffix, bytes)(to_csv(rows).encode()))
        found = to_dict(an.mine(an.read(path, **options | {"layout": layout}), min_count=3))
        found = {tuple(sorted(item.rpartition("=")[2] for item in s)): c for s, c in found.items()}
        assert found == naive.find_itemsets(baskets, 3)


@pytest.mark.parametrize("layout", ["baskets", "long"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_encoding_is_never_guessed(read, layout, encoding):
    rows, options = to_rows(layout, BASKETS)
    with expect_error("wrong_encoding"):
        read(to_csv(rows).encode(encoding), **options)
    assert (
        list_baskets(read(to_csv(rows).encode(encoding), encoding=encoding, **options)) == BASKETS
    )


def test_fimi(read):
    text = "Shop 7\n3 1 2 \r\n\n10\t-3\n"
    assert list_baskets(read(gzip.compress(text.encode()), "data.dat.gz")) == [[1, 2, 3], [-3, 10]]
    with expect_error("non_integer_item", row=2, value="x"):
        read("1 2\n3 x\n", "data.dat")
    assert list_baskets(read("1 2\n3 x\n", "data.dat", sep=" ", layout="baskets"))[1] == ["3", "x"]


def test_items_and_keys_stay_as_written(read):
    assert read("NA,None,007,1e5\n asparagus\nasparagus \n").items == [
        "007",
        "1e5",
        "NA",
        "None",
        "asparagus",
    ]
    data = read("id,item\n007,a\n7,b\nNA,a\n 007,\n", by="id", item="item")
    assert (data.keys.tolist(), list_baskets(data)) == (["007", "7", "NA"], [["a"], ["b"], ["a"]])


def test_case_variants_stay_distinct_with_a_warning(read):
    with pytest.warns(an.DataWarning, match="'Milk', 'milk'.*map_items"):
        assert read("Milk,tea\nmilk\n").items == ["Milk", "milk", "tea"]


def test_keys_of_dates(read):
    text = "who,day,item\nx,{0},a\ny,{0},a\nx,{1},b\nx,{0},c\n"
    for days in (["2024-01-02", "2024-01-03"], ["02/01/2024", "03/01/2024"]):
        data = read(text.format(*days), by=["who", "day"], item="item")
        assert (list_baskets(data), data.keys[2]) == ([["a", "c"], ["a"], ["b"]], ("x", days[1]))
    with expect_error("mixed_date_formats", column="day"):
        read(text.format("2024-01-02", "02/01/2024"), by="day", item="item")


@pytest.mark.parametrize(
    ("cells", "items"),
    [
        (["1", "NA", "2", "3", "4"], ["x<3", "x>=3"]),
        (["1,5", "2,5", "3,5", "1.004,5"], ["x<3.5", "x>=3.5"]),
        (["1,000.5", "2", "3", "4,000"], ["x<1000.5", "x>=1000.5"]),
        (["€1", "2 €", "€3.5", "4"], ["x<3.5", "x>=3.5"]),
        (["01", "02", "03"], ["x=01", "x=02", "x=03"]),
        (["1", "2", "few", "NA"], ["x=1", "x=2", "x=NA", "x=few"]),
    ],
)
def test_numbers_in_a_table(read, cells, items):
    text = to_csv([["x", "y"], *([cell, "y"] for cell in cells)], delimiter=";")
    assert read(text, layout="table", columns="x", bins=2, header=True).items == items


def test_options(read):
    table = "39, Private, ?\n50, State, Cuba\n"
    data = read(
        table, layout="table", header=["age", "work", "land"], columns=["WORK", 2], missing="?"
    )
    assert list_baskets(data) == [["work=Private"], ["land=Cuba", "work=State"]]
    assert read(table, layout="table", header=False, columns=1, skip_rows=1).items == [
        "column1=State"
    ]
    assert list_baskets(read('items\n"a, b"\nc\n', item_sep=",")) == [["a", "b"], ["c"]]
    assert list_baskets(read("id;cart\n1;a,b\n2;c\n", item_sep=",", columns="cart")) == [
        ["a", "b"],
        ["c"],
    ]
    assert list_baskets(read(",a,b\n0,True,False\n1,FALSE,FALSE\n")) == [["a"], []]
    assert list_baskets(read("x,y\na,\n,b\n,\n", layout="table", columns="x")) == [["x=a"], []]


SIZED = "Item(s),Item 1,Item 2\n2,a,b\n1,a,\n"
LONG = "id,item\n" + "".join(f"{key},bread\n" for key in range(3000))
KEYED = {"by": "id", "item": "item"}


@pytest.mark.parametrize(
    ("content", "options", "code"),
    [
        (SIZED, {}, "ambiguous_layout"),
        (SIZED, {"layout": "baskets"}, "non_item_column"),
        (LONG, {}, "ambiguous_layout"),
        (LONG + "3000", {}, "ambiguous_layout"),
        (LONG + "3000", KEYED, "row_width"),
        (LONG + '3000,"bre', KEYED, "open_quote"),
        (LONG.replace("\n7,", '\n7,"'), KEYED, "open_quote"),
        ('a,b\nc\n"d,e\nf\n', {}, "open_quote"),
        (LONG, {"by": "key", "item": "item"}, "unknown_column"),
        ("id,item,q\n1,a,two\n", KEYED | {"quantity": "q"}, "non_numeric_cell"),
        ("Einkauf\n" + "a,b\nb\n" * 20, {}, "ambiguous_header"),
        ("39,Private\n50,Private\n", {"layout": "table"}, "ambiguous_header"),
        ('x,y\n"1,234",a\n5,b\n', {"layout": "table"}, "ambiguous_number"),
        ("x\n" + "\n".join("123456789?"), {"layout": "table"}, "non_numeric_cell"),
        ("a,a\n1,0\n", {"layout": "onehot"}, "repeated_column"),
        ("a,b\n1,maybe\n", {"layout": "onehot"}, "non_numeric_cell"),
        ("a,b\n1,-1\n", {"layout": "onehot"}, "negative_cell"),
        ("a,b\nx,2\n", {"flags": "b"}, "non_boolean_cell"),
        ("\n\n", {}, "no_rows"),
        (gzip.compress(LONG.encode())[:-20], KEYED | {"file_name": "a.csv.gz"}, "damaged_file"),
        (gzip.compress(b"1 2\n" * 9999)[:-4], {"file_name": "a.dat.gz"}, "damaged_file"),
        (bz2.compress(LONG.encode())[:-9], KEYED | {"file_name": "a.csv.bz2"}, "damaged_file"),
        ("PAR1", {"file_name": "a.parquet"}, "damaged_file"),
        ("PK", {"file_name": "a.xlsx"}, "damaged_file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 22 else "",
)
def test_unreadable_file_is_rejected_with_its_cause(read, content, options, code):
    with expect_error(code):
        read(content, **options)


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"item": "item"}, "by"),
        ({"by": "id", "customer": "item"}, "item"),
        ({"sep": "::"}, "sep"),
        ({"encoding": "klingon"}, "encoding"),
        ({"flags": True, "layout": "onehot"}, "flags"),
        ({"sheet": 0}, "sheet"),
    ],
)
def test_invalid_option_is_named(read, options, parameter):
    with expect_error(parameter=parameter):
        read(LONG, **options)


def test_sized_baskets_are_read_by_naming_the_columns(read):
    assert list_baskets(read(SIZED, layout="baskets", columns=["item 1", "item 2"])) == [
        ["a", "b"],
        ["a"],
    ]


def test_missing_file(tmp_path):
    with expect_error("file_not_found"):
        an.read(tmp_path / "absent.csv")


def test_rare_first_basket_is_not_a_title(read):
    assert len(read("#rare\n#a,#b\n#a\n")) == 3
    assert len(read("goat cheese\n\n" + "a,b\n\nb\n\n" * 20 + "c\n\nd\n")) == 43
    assert len(read("Sales report,\n,\n" + "a,b\nb\n" * 20)) == 40
    assert len(read("0,1\n" + "a,b\nb,\n" * 20, layout="baskets")) == 40


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("layout", ["baskets", "long", "onehot", "table"])
def test_block_boundaries_change_nothing(read, monkeypatch, layout, line_end, quoting):
    baskets = [*BASKETS, ["bread", "two\nlines"]] * 60
    rows, options = to_rows(layout, baskets)
    for block_bytes in (601, 997):
        monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
        text = to_csv(rows, lineterminator=line_end, quoting=quoting)
        assert list_values(read(text, **options | {"layout": layout})) == baskets


def test_quote_after_a_space_is_removed_late_in_a_file(read):
    data = read(LONG + '900, "tea"\n', **KEYED)
    assert data.items == ["bread", "tea"]


def test_integer_names_the_code_that_was_read_as_text(read, tmp_path):
    data = read("id,item\n1,101\n1,102\n2,101\n", **KEYED)
    assert (data.items, data.count(101), data.drop(102).items) == (["101", "102"], 2, ["101"])
    assert data.map_items({101: "tea"}).items == ["102", "tea"]
    an.mine(data, min_count=1).rules(consequent_in=102).save(path := tmp_path / "rules.parquet")
    rules = an.load(path)
    assert (len(rules.filter(has=101)), rules.recommend([[101]])["item"].tolist()) == (1, ["102"])
    with expect_error("unknown_item"):
        an.Transactions.from_baskets([["101"]]).count(101)
