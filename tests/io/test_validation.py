"""Files that could be misread: each gives the right baskets, or an error with the right option."""

import pytest
from assertions import expect_error, list_suggested_options
from click.testing import CliRunner
from naive import list_baskets

import apriori_numba as an
from apriori_numba.cli import app


def to_lines(text):
    return text.replace(" / ", "\n") + "\n"


def format_baskets(data):
    return " / ".join(" ".join(map(str, basket)) for basket in list_baskets(data))


THREE, TWO = "jam tea / tea / fig jam tea", "jam tea / jam"
LONG = {"by": "id", "item": "item"}
QUANTITIES, POSITIONS = LONG | {"quantity": "qty"}, {"by": 0, "item": 1}
BASKETS, ONEHOT, TABLE = ({"layout": layout} for layout in ("baskets", "onehot", "table"))
COUNT_EMPTY = {"empty_rows": "count"}
ORDERS = "1,tea,2 / 1,jam,1 / 2,jam,1"
NAMED = "ann,tea,2 / ann,jam,1 / bob,jam,1"
MANY_KEYS = " / ".join(f"{key:x}f{key * 7919:x}z,tea{',jam' * (key % 2)}" for key in range(30))
NUMBERED = " / ".join(f"{key} 500{' 600' * (key % 2)}" for key in range(12))

UNAMBIGUOUS = {
    "row labels": (",list / 1,tea,jam / 2,tea / 3,jam,fig,tea", {}, THREE),
    "row labels of pandas": (",0,1 / 0,tea,jam / 1,jam,", BASKETS, TWO),
    "keys by position": ("T1,tea,jam / T2,tea / T3,jam,fig,tea", {"by": 0}, THREE),
    "keys under a header": ("who,what / 1,tea,jam / 2,jam", {"by": 0}, TWO),
    "keys beside flags": ("id,tea,jam / 1,1,1 / 2,0,1", {"by": "ID"}, TWO),
    "excluded beside flags": ("day,tea,jam / Mon,1,1 / Tue,0,1", {"exclude": "day"}, TWO),
    "excluded sizes": (
        "Count,Item 1,Item 2 / 2,tea,jam / 1,jam,",
        {"layout": "baskets", "exclude": "Count"},
        TWO,
    ),
    "long and split": (
        'tid,items / 1,"tea,jam" / 2,"jam, fig" / 1,egg',
        {"by": "tid", "item": "items", "item_sep": ","},
        "egg jam tea / fig jam",
    ),
    **{
        f"lists like {first}": (f'id,items / 1,"{first}" / 2,"{second}"', options, TWO)
        for first, second, options in [
            ("['tea', 'jam']", "['jam']", {"columns": "items"}),
            ('[""tea"",""jam""]', '[""jam"", null]', {"by": "id"}),
            ("{tea,jam}", "{jam}", {"columns": 1}),
            ("['tea' 'jam']", "['jam']", {"by": "id", "item": "items"}),
            ("('tea', 'jam')", "('jam',)", {"exclude": "id"}),
            ("frozenset({'tea', 'jam'})", "frozenset({'jam'})", {"columns": "items"}),
            ("[np.str_('tea'), np.str_('jam')]", "[np.str_('jam'), nan]", {"columns": "items"}),
        ]
    },
    "lists of integers": ('items / "[1, 20]" / [20] / []', {}, "1 20 / 20 / "),
    "lists with no quotes around them": ("['tea', 'jam'] / ['jam']", {}, TWO),
    "lists with escapes": (
        """items / "[""it's"", 'a, b', 'c\\\\d']" / ['__import__(1)']""",
        {},
        "a, b c\\d it's / __import__(1)",
    ),
    "empty rows counted": ("a,b / 1,1 / , / , / 1,", {"empty_rows": "count"}, "a b /  /  / a"),
    "empty rows skipped": ("a,b / 1,1 / , / , / 1,", {"empty_rows": "skip"}, "a b / a"),
    "empty rows among zeros": ("a,b / 1,1 / , / 1,0", {}, "a b / a"),
    "blank lines counted": ("a,b /  / a", {"empty_rows": "count"}, "a b /  / a"),
    "units": (f"id,item,qty / ,,pcs / {ORDERS}", QUANTITIES, TWO),
    "units in brackets": (f"id,item,qty / (name),(text),(pcs) / {NAMED}", LONG, TWO),
    "a total": (f"id,item,qty / {ORDERS} / Total,,4", LONG, TWO),
    "a total among names": (f"id,item,qty / {NAMED} / GRAND TOTAL:,,4", LONG, TWO),
    "a total of items": (f"id,item,qty / {ORDERS} / ,Total,4", LONG, TWO),
    "subtotals": ("id,item,n / 1,tea,1 / 1,jam,1 / 1 Total,,2 / 2,jam,1 / Total,,3", LONG, TWO),
    "a note below": (f"id,item,qty / {ORDERS} / ,, / Exported: 2024-01-02,,", LONG, TWO),
    "a header again": (f"id,item,qty / {ORDERS} / id,item,qty / 2,jam,1", LONG, TWO),
    "sums of flags": ("id,tea,jam / a,1,1 / b,0,1 / Total,1,2", {"by": 0, "layout": "onehot"}, TWO),
    "a total of records": ("x,n / a,1 / b,2 / Total,3", TABLE, "n=1 x=a / n=2 x=b"),
    "units of records": ("x,n / ,kg / a,1 / b,2", TABLE, "n=1 x=a / n=2 x=b"),
    "a total of baskets": ("tea,jam / jam / tea,fig,jam / Total,6", {}, f"{TWO} / fig jam tea"),
    "accents and spaces": ("th\xe9,a\xa0b / the\u0301 / a b", {}, "a b thé / thé / a b"),
    "accents in keys": ("id,item / Zo\xe9,tea / Zoe\u0301,jam / Al,jam", LONG, TWO),
    "right-aligned": (
        "   1   1  14 /    1\t1  28 ",
        {"sep": " ", "header": False, "by": 1, "item": 2},
        "14 28",
    ),
    "a header between spaces": ("id  item / 1 tea / 1 jam / 2 jam", LONG, TWO),
    "long integers": (
        "x / 9223372036854775801 / 9223372036854775802 / 19223372036854775803",
        {"layout": "table", "bins": None},
        "x=9223372036854775801 / x=9223372036854775802 / x=19223372036854775803",
    ),
    "floats of pandas": ("10,11.0 / 11, / 12,10.0", BASKETS, "10 11 / 11 / 10 12"),
    "floats as keys": ("id,item / 1,tea / 1.0,jam / 2.0,jam", LONG, TWO),
    "ARFF": ("@relation s / @attribute tea {t} / @attribute jam {t} / @data / t,t / ?,t", {}, TWO),
    "names from R": ("V1,V2 / tea,jam / jam,", BASKETS, TWO),
    "names from pandas": ("0,1 / tea,jam / jam,", BASKETS, TWO),
    "flags end to end": ("tea,jam / 1,1 / tea,jam / 0,1", {}, TWO),
    "a count of rows": (f"id,item,qty / {ORDERS} /  / (3 rows affected)", LONG, TWO),
    "a padded count of rows": (f"id,item,qty / {ORDERS} / (3 rows),,", LONG, TWO),
    "a count of baskets": ("tea,jam / jam / (2 rows)", {}, TWO),
    "lists and NULL": ('items / "{tea,jam}" / {jam} / NULL', {}, f"{TWO} / "),
    "lists of R": ('id,x / 1,"c(""tea"", ""jam"")" / 2,jam', {"columns": "x"}, TWO),
    "a header over baskets, twice": (
        "Item 1,Item 2 / tea,jam / Item 1,Item 2 / jam,",
        BASKETS,
        TWO,
    ),
    "a last basket like a total": (
        "a,b / a / b / Colgate Total,Omega 3",
        {},
        "a b / a / b / Colgate Total Omega 3",
    ),
    "a last record like a total": (
        "x,n / a,1 / b,2 / Dim Sum,3",
        TABLE,
        "n=1 x=a / n=2 x=b / n=3 x=Dim Sum",
    ),
    "a last item like a total": ("item,id / tea,1 / jam,1 / Total,2", LONG, "jam tea / Total"),
    "an empty quantity": ("id,item,qty / 1,tea, / 1,jam,1 / 2,jam,NA", QUANTITIES, TWO),
    "rows without a code": (
        "order,sku,name / 1,,tea / 1,,jam / 2,F1,fig / 2,,tea / 3,,fig",
        {"by": "order", "item": "sku", "name": "name"},
        "jam tea / fig tea / fig",
    ),
    "repeated column names": (
        "drink,other,other / tea,yes,milk / cola,no,ice",
        TABLE,
        "drink=tea other.1=milk other=yes / drink=cola other.1=ice other=no",
    ),
    "n/a among flags": ("tea,jam / 1,1 / n/a,1", {}, TWO),
    "blank lines among integers": ("1 2 /  / 2", COUNT_EMPTY, "1 2 /  / 2"),
    "blank lines among flags": ("a,b / 1,1 /  / 0,1", COUNT_EMPTY, "a b /  / b"),
    "blank lines among records": ("a,b / x,y /  / x,", TABLE | COUNT_EMPTY, "a=x b=y /  / a=x"),
    "a blank first basket": (" / a,b / a", COUNT_EMPTY, " / a b / a"),
    "blank lines among crosses": ("tea,jam / x,x /  / ,x", ONEHOT, TWO),
    "a header by position": ("Kunde,Ware / 1,tea / 1,jam / 2,jam", POSITIONS, TWO),
    "flags by name": (
        "sex,tea,jam / F,T,T / F,F,T",
        {"flags": ["tea", "JAM"]},
        "jam sex=F tea / jam sex=F",
    ),
    "all flags": (
        "sex,n,tea,jam / F,2,yes,1 / F,1,no,1",
        {"flags": True},
        "jam n=2 sex=F tea / jam n=1 sex=F",
    ),
    # These must not be rejected.
    "distinct first cells": ("tea,jam / fig / egg,tea,jam", {}, "jam tea / fig / egg jam tea"),
    "two baskets": ("tea,jam / jam", {}, TWO),
    "nothing in common": ("a,b / c / d,e,f", {}, "a b / c / d e f"),
    "numbers with nothing in common": ("1,2 / 3 / 4,5,6", {}, "1 2 / 3 / 4 5 6"),
    "numbered items": ("i1,i7 / i2,i7,i8 / i4", {}, "i1 i7 / i2 i7 i8 / i4"),
    "single items": ("whole milk / green tea", BASKETS, "whole milk / green tea"),
    "names in brackets": ("[red] / [blue]", BASKETS, "[red] / [blue]"),
    "always yes": ("a,b / yes,no / yes,yes", TABLE, "a=yes b=no / a=yes b=yes"),
    "always present": ("a,b / yes,no / yes,yes", ONEHOT, "a / a b"),
    "rising quantities": ("tea,jam / 1,0 / 2,1 / 3,0", ONEHOT, "tea / jam tea / tea"),
    "a brand called Total": (
        "x,n / a,5 / b,7 / Total,3",
        TABLE,
        "n=5 x=a / n=7 x=b / n=3 x=Total",
    ),
    "a word in the first record": (
        "n,x / studio, / 1,a / 2,a",
        TABLE,
        "n=studio / n=1 x=a / n=2 x=a",
    ),
    "a last key that is a word": (f"id,item,qty / {ORDERS} / guest,fig,1", LONG, f"{TWO} / fig"),
    "a last basket called Total": (
        "a / a,b / Colgate Total,7up",
        {},
        "a / a b / 7up Colgate Total",
    ),
    "names with a comma": ('id,item / 1,"Tea, red" / 2,"Tea, hot"', LONG, "Tea, red / Tea, hot"),
    "tiny FIMI": ("1 2 3 / 2 3 / 3", {}, "1 2 3 / 2 3 / 3"),
    "named items": ("@ITEM=1=a / 1 9 / 2 9 / 3 9 / 4 9 / 5 9", {}, "9 a / 2 9 / 3 9 / 4 9 / 5 9"),
    "codes": ("E11,N18 / E78,M54", BASKETS, "E11 N18 / E78 M54"),
    "a number among words": ("1664,fig / 1664,jam,tea", {}, "1664 fig / 1664 jam tea"),
    "quantities that add up": (
        "a,b,c,d / 2,0,3,1 / 1,1,2,0 / 1,1,2,0",
        ONEHOT,
        "a c d / a b c / a b c",
    ),
    "a last basket with no item": (f"id,item,qty / {ORDERS} / 3,,", LONG, f"{TWO} / "),
}


COLUMN, ROW, LAYOUT, HEADER = (
    "non_item_column",
    "non_data_row",
    "ambiguous_layout",
    "ambiguous_header",
)
NULL, UNSPLIT, NUMBER = "null_marker", "unsplit_cells", "non_numeric_cell"
FOUR_RECORDS = "x=a / x=a / x=a / x=a"
AGES = "age / 31 / 45 / about 23 / 52 / 38 / 27 / 61 / 45"

# The text, the options, the error's code and column, the options that resolve it, and the result.
AMBIGUOUS = {
    "keys": ("T1,tea,jam / T2,tea / T3,jam,fig,tea", {}, COLUMN, 0, {"by": 0}, THREE),
    "keys in the second column": (",1,tea,jam / ,2,jam,", BASKETS, COLUMN, 1, {"by": 1}, TWO),
    "keys under a header": ("tid,items / 1,tea,jam / 2,jam", {}, COLUMN, "tid", {"by": "tid"}, TWO),
    "many keys": (MANY_KEYS, {}, COLUMN, 0, {"by": 0}, " / ".join(["tea / jam tea"] * 15)),
    "keys among integers": (
        NUMBERED,
        {},
        COLUMN,
        0,
        {"exclude": [0]},
        " / ".join(["500 / 500 600"] * 6),
    ),
    "dates": ("2024-01-02,tea,jam / 2024-01-02,jam", {}, COLUMN, 0, {"exclude": [0]}, TWO),
    "keys beside flags": ("id,tea,jam / 1,1,1 / 2,0,1", ONEHOT, COLUMN, "id", {"by": "id"}, TWO),
    "keys beside flags, no layout": (
        "id,tea,jam / 1,1,1 / 2,0,1",
        {},
        LAYOUT,
        None,
        {"by": 0},
        TWO,
    ),
    "text beside flags": (
        "who,tea,jam / ann,1,1 / bob,0,1",
        ONEHOT,
        COLUMN,
        "who",
        {"by": "who"},
        TWO,
    ),
    "sizes beside flags": (
        "tea,jam,all / 1,1,2 / 0,1,1 / 1,0,1",
        ONEHOT,
        COLUMN,
        "all",
        {"exclude": ["all"]},
        f"{TWO} / tea",
    ),
    "ages beside flags": (
        "age,tea,jam / 34,1,0 / 51,0,1 / 34,1,1 / 27,1,0 / 51,0,0 / 45,1,1",
        ONEHOT,
        COLUMN,
        "age",
        {"exclude": ["age"]},
        "tea / jam / jam tea / tea /  / jam tea",
    ),
    "numbers beside flags": (
        "tea,jam,age,pay" + " / 1,1,30,900 / 0,1,40,800" * 10,
        ONEHOT,
        COLUMN,
        "age",
        {"exclude": ["age", "pay"]},
        " / ".join([TWO] * 10),
    ),
    "keys of records": (
        "Id,x / 1,a / 2,a / 3,a / 4,a",
        TABLE,
        COLUMN,
        "Id",
        {"by": "Id"},
        FOUR_RECORDS,
    ),
    "keys in camel case": (
        "PassengerId,x / 1,a / 2,a / 3,a / 4,a",
        TABLE,
        COLUMN,
        "PassengerId",
        {"by": "PassengerId"},
        FOUR_RECORDS,
    ),
    "serial names of records": (
        "sample,x" + "".join(f" / Sample{number},a" for number in range(1, 13)),
        TABLE,
        COLUMN,
        "sample",
        {"by": "sample"},
        " / ".join(["x=a"] * 12),
    ),
    "keys beside cells": (
        'tid,items / 1,"tea,jam" / 2,jam',
        {"item_sep": ","},
        COLUMN,
        "tid",
        {"by": "tid"},
        TWO,
    ),
    "names beside cells": (
        'ann,"tea,jam" / ann,"jam,jam"',
        {"item_sep": ","},
        COLUMN,
        0,
        {"exclude": [0]},
        TWO,
    ),
    "attributes beside items": (
        "Shop,Item 1,Item 2 / north,tea,jam / north,jam,",
        BASKETS,
        COLUMN,
        "Shop",
        {"exclude": ["Shop"]},
        TWO,
    ),
    "sizes": (
        "Count,Item 1,Item 2 / 2,tea,jam / 1,jam,",
        BASKETS,
        COLUMN,
        "Count",
        {"exclude": ["Count"]},
        TWO,
    ),
    "long as baskets": (
        "id,item / 1,tea / 1,jam / 2,jam",
        BASKETS,
        COLUMN,
        "id",
        LONG | {"layout": None},
        TWO,
    ),
    "hashes": (
        "a3f9,tea,jam / 77be,jam / c0ff,tea,jam / 9d2e,jam",
        {},
        COLUMN,
        0,
        {"by": 0},
        f"{TWO} / {TWO}",
    ),
    "keys like the items": (
        "1,7,9 / 2,1 / 3,1 / 4,7 / 5,2",
        {},
        COLUMN,
        0,
        {"by": 0},
        "7 9 / 1 / 1 / 7 / 2",
    ),
    "keys before a space": (
        "T100 tea,jam / T200 jam",
        {},
        "key_prefix",
        None,
        {"sep": " ", "by": 0, "item_sep": ","},
        TWO,
    ),
    "keys before a colon": (
        "1: tea, jam / 2: jam",
        {},
        "key_prefix",
        None,
        {"sep": ":", "by": 0, "item_sep": ","},
        TWO,
    ),
    "keys beside lists": (
        "id,items / 1,\"['tea', 'jam']\" / 2,['jam']",
        BASKETS,
        "list_beside_columns",
        "items",
        {"columns": "items"},
        TWO,
    ),
    "keys beside cells, no layout": (
        'tid,items / 1,"tea,jam" / 2,jam',
        {},
        LAYOUT,
        None,
        {"columns": "items", "item_sep": ","},
        TWO,
    ),
    "lists from write.table": (
        '"items" / "1" "{tea,jam}" / "2" "{jam}"',
        {},
        LAYOUT,
        None,
        {"columns": 1},
        TWO,
    ),
    "words between spaces, no layout": (
        "tea jam / jam",
        {},
        LAYOUT,
        None,
        BASKETS | {"sep": " "},
        TWO,
    ),
    "sizes, no layout": (
        "Item(s),Item 1,Item 2 / 2,tea,jam / 1,jam,",
        {},
        LAYOUT,
        None,
        BASKETS | {"exclude": 0},
        TWO,
    ),
    "long, no layout": (f"id,item,qty / {ORDERS}", {}, LAYOUT, None, LONG, TWO),
    "long, no item": ("id,item / 1,tea / 1,jam / 2,jam", {"by": "id"}, LAYOUT, None, LONG, TWO),
    "long with prices, no layout": (
        "invoice,description,Product Price / 1,tea,2.5 / 1,jam,3.0",
        {},
        LAYOUT,
        None,
        {"by": "invoice", "item": "description"},
        "jam tea",
    ),
    "long beside nested lists, no layout": (
        "id\titem\tside / 1\ttea\t[rice, [beans, corn]] / 1\tjam\t[rice] / 2\tjam\t[a, [b, c]]",
        {},
        LAYOUT,
        None,
        LONG,
        TWO,
    ),
    "flags beside categories, no layout": (
        "sex,pay,tea,jam / M,CASH,T,F / F,CARD,F,T / M,CARD,T,T",
        {},
        LAYOUT,
        None,
        TABLE | {"flags": True},
        "pay=CASH sex=M tea / jam pay=CARD sex=F / jam pay=CARD sex=M tea",
    ),
    "crosses": ("tea,jam / x,x / ,x / x,", {}, LAYOUT, None, ONEHOT, f"{TWO} / tea"),
    "integers of one length": ("1 3 / 2 3", {}, LAYOUT, None, BASKETS, "1 3 / 2 3"),
    "padded baskets": (
        "tea,jam, / jam,, / fig,jam,tea",
        {},
        LAYOUT,
        None,
        BASKETS,
        f"{TWO} / fig jam tea",
    ),
    "flags of Weka": ("tea,jam / t,t / ?,t", {}, LAYOUT, None, ONEHOT | {"missing": "?"}, TWO),
    "flags of R": (
        '"tea","jam" / "1",TRUE,TRUE / "2",FALSE,TRUE',
        {},
        LAYOUT,
        None,
        {"header": ["", "tea", "jam"], "skip_rows": 1},
        TWO,
    ),
    "row labels with no name": (
        "tea,jam / r,1,1 / s,0,1",
        ONEHOT,
        "header_width",
        None,
        {"header": ["", "tea", "jam"], "skip_rows": 1},
        TWO,
    ),
    "cells not split": ('items / "tea,jam" / jam', BASKETS, UNSPLIT, None, {"item_sep": ","}, TWO),
    "long cells not split": (
        "id,item / 1,tea|jam / 2,jam",
        LONG,
        UNSPLIT,
        None,
        {"item_sep": "|"},
        TWO,
    ),
    "several cells not split": (
        "id,item / 1,a|b / 2,a|c / 2,b|c",
        LONG,
        UNSPLIT,
        None,
        {"item_sep": "|"},
        "a b / a b c",
    ),
    "words between spaces": ("tea jam / jam", BASKETS, UNSPLIT, None, {"sep": " "}, TWO),
    "flags with no header": (
        "1 0 / 1 1",
        BASKETS,
        "matrix_as_baskets",
        None,
        ONEHOT | {"header": ["jam", "tea"]},
        "jam / jam tea",
    ),
    "empty rows": (
        "a,b / 1,1 / , / , / 1,",
        {},
        "ambiguous_empty_rows",
        None,
        COUNT_EMPTY,
        "a b /  /  / a",
    ),
    "units in words": (
        f"id,item,qty / No.,text,pcs / {ORDERS}",
        LONG,
        ROW,
        "id",
        {"missing": ["No."]},
        TWO,
    ),
    "units beside a word": (
        "x,n / job,kg / a,1 / a,2",
        TABLE,
        ROW,
        "x",
        {"missing": ["job"]},
        "n=1 x=a / n=2 x=a",
    ),
    "a last word": (
        f"id,item,qty / {ORDERS} / Ende,,",
        LONG,
        ROW,
        "id",
        {"missing": ["Ende"]},
        TWO,
    ),
    "a last row of sums by chance": (
        "a,b / 1,0 / 0,1 / 1,0 / 2,1",
        ONEHOT,
        ROW,
        "a",
        {"skip_rows": 0},
        "a / b / a / a b",
    ),
    "a last record that is not the sum": (
        "x,n / a,1 / b,2 / Total,9",
        TABLE,
        ROW,
        "x",
        {"skip_rows": 0},
        "n=1 x=a / n=2 x=b / n=9 x=Total",
    ),
    "a last basket that is not the sum": (
        "a,b / a / b / Total,1664",
        {},
        ROW,
        None,
        {"skip_rows": 0},
        "a b / a / b / 1664 Total",
    ),
    "words for quantities": (
        "id,item,qty / 1,tea,? / 1,jam,2 / 2,jam,1",
        QUANTITIES,
        NUMBER,
        "qty",
        {"missing": ["?"]},
        TWO,
    ),
    "an error for a quantity": (
        "id,item,qty / 1,tea,#N/A / 1,jam,2 / 2,jam,1",
        QUANTITIES,
        NUMBER,
        "qty",
        {"missing": ["#N/A"]},
        TWO,
    ),
    "a word among flags": (
        "tea,jam / 1,1 / maybe,1 / 1,0",
        ONEHOT,
        NUMBER,
        "tea",
        {"missing": ["maybe"]},
        f"{TWO} / tea",
    ),
    "a word among few ages": (
        AGES,
        TABLE | {"bins": 2},
        NUMBER,
        "age",
        {"missing": ["about 23"]},
        "age<45 / age>=45 /  / age>=45 / age<45 / age<45 / age>=45 / age>=45",
    ),
    "a title over few baskets": (
        "Shop report /  / tea,jam / jam",
        {},
        HEADER,
        None,
        {"skip_rows": 1},
        TWO,
    ),
    "a title": (
        "Einkauf / " + " / ".join(["a,b / b"] * 20),
        {},
        HEADER,
        None,
        {"skip_rows": 1},
        " / ".join(["a b / b"] * 20),
    ),
    "no header": (
        "39,a / 50,a",
        TABLE,
        HEADER,
        None,
        {"header": False},
        "column0=39 column1=a / column0=50 column1=a",
    ),
    "no header over codes": (
        "s1,tea / s2,jam / s2,fig",
        POSITIONS,
        HEADER,
        None,
        {"header": False},
        "tea / fig jam",
    ),
    "no header over words": (
        "al,tea / bo,jam / bo,fig",
        POSITIONS,
        HEADER,
        None,
        {"header": False},
        "tea / fig jam",
    ),
    "records end to end": (
        "a,b" + " / x,y" * 30 + " / a,b",
        TABLE,
        HEADER,
        None,
        {"header": True},
        " / ".join(["a=x b=y"] * 30),
    ),
    "a code above integers": (
        "A12 34 56 / 34 56 / 56",
        {},
        "non_integer_item",
        None,
        BASKETS | {"sep": " "},
        "34 56 A12 / 34 56 / 56",
    ),
    "NA as padding": ("tea,jam,NA / jam,NA,NA", BASKETS, NULL, None, {"missing": ["NA"]}, TWO),
    "NULL among item codes": (
        "id,item / 1,101 / 1,102 / 2,NULL / 2,101 / 3,NULL / 3,102",
        LONG,
        NULL,
        "item",
        {"missing": ["NULL"]},
        "101 102 / 101 / 102",
    ),
    "an end marker": ("1 2 -1 / 2 -1", {}, NULL, None, {"missing": ["-1"]}, "1 2 / 2"),
    "totals as items": (
        "id,item / 1,tea / 1,jam / 1,Total / 2,jam / 2,Total",
        LONG,
        NULL,
        None,
        {"missing": ["Total"]},
        TWO,
    ),
}
each_ambiguous_file = pytest.mark.parametrize(
    ("text", "options", "code", "column", "resolution", "expected"),
    AMBIGUOUS.values(),
    ids=AMBIGUOUS,
)


@pytest.mark.parametrize(("text", "options", "expected"), UNAMBIGUOUS.values(), ids=UNAMBIGUOUS)
def test_unambiguous_file_is_read(read, text, options, expected):
    assert format_baskets(read(to_lines(text), **options)) == expected


@each_ambiguous_file
def test_ambiguous_file_is_rejected_with_its_resolution(
    read, text, options, code, column, resolution, expected
):
    with expect_error(code, column=column) as caught:
        read(to_lines(text), **options)
    assert caught.value.profile
    if code not in (LAYOUT, "matrix_as_baskets") and resolution.get("layout", "") is not None:
        assert resolution in list_suggested_options(caught.value)
    assert format_baskets(read(to_lines(text), **options | resolution)) == expected


@each_ambiguous_file
def test_command_line_suggests_flags(tmp_path, text, options, code, column, resolution, expected):
    (path := tmp_path / "data.csv").write_text(to_lines(text))
    flags = [
        str(x) for name, value in options.items() for x in (f"--{name.replace('_', '-')}", value)
    ]
    result = CliRunner().invoke(app, ["itemsets", str(path), "--min-count", "1", *flags])
    assert result.exit_code == 2
    assert "  --" in result.stderr
    assert not any(f" {name}=" in result.stderr for name in resolution)


def test_layout_error_suggests_no_column_or_cell(read):
    with expect_error(LAYOUT) as caught:
        read(to_lines("sex,pay,price / M,CASH,2.5 / F,CARD,3.0"))
    values = {value for each in caught.value.suggestions.values() for value in each.values()}
    assert values <= {..., True, " ", "baskets", "onehot", "table"}
    assert all(name in caught.value.profile for name in ("sex", "pay", "price", "CASH"))


def test_error_names_the_cell_by_its_row_in_the_file(read):
    text = "Sales of the first quarter /  / id,item,qty / 1,tea,1 /  / 1,jam,two"
    with expect_error(NUMBER, column="qty", row=6, value="two"):
        read(to_lines(text), **QUANTITIES)


def test_row_of_dashes_under_a_header_is_skipped(read):
    data = read(to_lines("age,job / -, / 31,cook / 45,pilot"), **TABLE)
    assert len(data) == 2
    assert any("units" in sentence for sentence in data.read_log)


def test_one_hot_layout_is_inferred_despite_one_stray_cell(read):
    text = "tea,jam / " + "1,1 / 0,1 / " * 3 + "{},1"
    assert read(to_lines(text.format("#DIV/0!"))).item_counts().to_dict() == {"jam": 7, "tea": 3}
    with expect_error(NUMBER, column="tea", row=8, value="maybe"):
        read(to_lines(text.format("maybe")))


def test_keys_are_kept(read):
    assert read("T1,tea,jam\nT2,tea\n", by=0).keys.tolist() == ["T1", "T2"]
    keys = read("a,b,x\n1,u,1\n2,v,0\n", by=["a", "b"]).keys
    assert (keys.tolist(), keys.names) == ([("1", "u"), ("2", "v")], ["a", "b"])


def test_suspicious_cells_can_be_declared_items(read):
    assert read("T1,tea,jam\nT2,tea\n", exclude=[]).items == ["T1", "T2", "jam", "tea"]
    assert format_baskets(read(to_lines("1 2 -1 / 2 -1"), exclude=[])) == "-1 1 2 / -1 2"
    text = to_lines("T1,x,tea / T2,x,tea,jam")
    with expect_error(COLUMN, column=0):
        read(text, exclude=1)
    assert read(text, columns=[0, 2, 3]).items == ["T1", "T2", "jam", "tea"]


@pytest.mark.parametrize("cell", ["['a', 'b', ...]", "['a', 'b", "[['a'], ['b']]"])
def test_truncated_or_nested_list_is_rejected(read, cell):
    with expect_error("invalid_list"):
        read(f"items\n['a']\n['b']\n['c']\n\"{cell}\"\n")


@pytest.mark.parametrize(("encoding", "suggested"), [("cp1254", []), ("utf-16", ["utf-16"])])
def test_encoding_is_suggested_only_by_a_byte_order_mark(read, encoding, suggested):
    content = "şeker,çay\nçay\n".encode(encoding)
    with expect_error("wrong_encoding", parameter="encoding") as caught:
        read(content)
    assert [each["encoding"] for each in list_suggested_options(caught.value)] == suggested
    assert read(content, encoding=encoding).items == ["çay", "şeker"]


def test_null_among_numeric_keys(read):
    text = to_lines("id,item / 1,tea / NULL,jam / 2,tea / NULL,fig")
    with expect_error(NULL, column="id", row=3, value="NULL"):
        read(text, **LONG)
    with pytest.warns(an.DataWarning, match="2 of 4 rows"):
        assert len(read(text, **LONG, missing="NULL")) == 2
    assert len(read(text, **LONG, exclude=[])) == 3


@pytest.mark.parametrize("skip_rows", [None, 1])
def test_markdown_fence_is_rejected(read, skip_rows):
    with expect_error("markdown_fence"):
        read(to_lines("```csv / tea,jam / jam / ```"), skip_rows=skip_rows)


@pytest.mark.parametrize("row", [16_383, 16_384, 20_000])
def test_basket_like_a_total_is_kept_at_any_row(read, row):
    lines = ["tea,jam", '"tea"'] * 10_000
    lines[row - 1] = "Dim Sum,Eggs 12 pack"
    data = read("\n".join(lines))
    assert (len(data), data.count("Dim Sum")) == (20_000, 1)


def test_read_log_lists_skipped_rows_and_inferred_settings(read):
    text = "Sales of the first quarter /  / id;item;qty / ;;pcs / 1;tea;1 / 1;jam;-1 / id;item;qty"
    data = read(to_lines(f"{text} / 2;tea;1 / 3;fig;1 / Total;;2"), **QUANTITIES)
    assert data.read_log == [
        "The separator is ';'.",
        "Skipped 1 row (a title): row 1.",
        "Row 3 is the header.",
        "Skipped 1 row (the header again): row 7.",
        "Skipped 1 row (units): row 4.",
        "Skipped 1 row (a total): row 10.",
        "Skipped 1 row ('qty' is 0 or less): row 6.",
    ]
    for derived in (data[:1], data.drop("tea"), an.Transactions.concat([data[:1]])):
        assert derived.read_log == data.read_log
    assert data.read_log[1] in repr(data)
    assert data.read_log[1] in data._repr_html_()
    assert an.Transactions.concat([data, data]).read_log.count(data.read_log[1]) == 2


def test_repr_shows_the_log_only_if_rows_are_missing(read):
    assert "separator" not in repr(read("id,item\n1,tea\n", **LONG))
    data = read("Basket\ntea,jam\ntea\n")
    assert "Skipped 1 row (a header): row 1." in repr(data)
