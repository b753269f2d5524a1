"""The findings and the explorer as one HTML file, which needs no network and no Python."""

import base64
import json
import zlib
from collections.abc import Iterable

import numpy as np

from ... import checks
from ...exceptions import InputError, Parameter
from ...kernels.ragged import Ragged
from ...typing import Array
from ..protocols import ResultView
from .assets import SHARED_SCRIPTS, get_plotly_script, read_assets
from .findings import describe_findings, render_html
from .numbers import Currency
from .source import ExplorerSource
from .spec import build_spec, describe_data

MAX_REPORT_ROWS = 100_000
_MAX_CURRENCY_LENGTH = 20
_SECURITY_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)


def check_report_options(suffix: str, title: object, currency: object) -> None:
    """Validate the `title` and the `currency` for an output file with `suffix`."""
    for name, value in ("title", title), ("currency", currency):
        if value is None:
            continue
        if suffix != ".html":
            raise InputError(
                t"{Parameter(name)} applies only to a report, which is saved as .html.",
                code="report_only",
                value=value,
            )
        if not isinstance(value, str) or not value.strip():
            raise checks.make_value_error(name, value, "a non-empty string")
        if name == "currency" and len(value) > _MAX_CURRENCY_LENGTH:
            expected = f"a symbol or a name of at most {_MAX_CURRENCY_LENGTH} characters"
            raise checks.make_value_error(name, value, expected)


def render_report[R: ResultView](
    source: ExplorerSource[R],
    itemset_columns: list[Ragged],
    title: str | None,
    currency: str | None,
) -> str:
    """Return the HTML page. The values of `itemset_columns` are indices into `source.items`."""
    unit, columns = Currency.from_text(currency), source.encode_columns()
    spec = json.dumps(build_spec(source, columns, unit, is_report=True), ensure_ascii=False)
    arguments = spec.replace("<", "\\u003c"), _encode_payload(columns.values(), itemset_columns)
    title = title or _choose_title(source)
    has_unnamed_currency = source.has_builtin_column("value") and not currency
    data = describe_data(source) + " Money is in the currency of the data." * has_unnamed_currency
    body = t"""<header><h1>{title}</h1><p>{data}</p></header>
<section><h2>Findings</h2>{describe_findings(source, unit)}</section>
<section><h2>Explore the {source.row_noun}</h2>
<noscript>This part needs JavaScript, which a preview may lack. Open it in a browser.</noscript>
<div id="explorer"></div></section>"""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_SECURITY_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
{render_html(t"<title>{title}</title>")}
<style>{read_assets("layout.css", "report.css")}</style>
<main class="an-report">{render_html(body)}</main>
<script type="module">
{get_plotly_script()}{read_assets(*SHARED_SCRIPTS, "report.js")}
await openReport(document.getElementById("explorer"), {", ".join(arguments)});
</script>
</html>
"""


def _choose_title[R: ResultView](source: ExplorerSource[R]) -> str:
    if source.target:
        return f"Where {source.target.name} stands out"
    if source.row_noun == "itemsets":
        return "Common combinations"
    return f"What goes together in these {source.transaction_noun}"


def _encode_payload(columns: Iterable[Array], itemset_columns: list[Ragged]) -> str:
    """Compress the rows into a JavaScript string literal, for `decodePayload` in `report.js`."""
    arrays = []
    for values in columns:  # Dictionary encoding, since measures repeat.
        dictionary, indices = np.unique(values, return_inverse=True)
        arrays += [np.array([len(dictionary)]), dictionary, indices]
    arrays += [array for sets in itemset_columns for array in (sets.lengths, sets.values)]
    # Byte shuffling halves the compressed size.
    byte_planes = np.concatenate(arrays, dtype="<f8").view(np.uint8).reshape(-1, 8).T
    return f'"{base64.b64encode(zlib.compress(byte_planes.tobytes())).decode()}"'
