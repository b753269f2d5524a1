"""The notebook widget that `explore()` returns."""

from collections.abc import Callable

import anywidget
import ipywidgets
import traitlets

from ..protocols import ResultView
from .assets import SHARED_SCRIPTS, get_plotly_script, read_assets
from .numbers import Currency
from .query import QueryEngine
from .source import ExplorerSource
from .spec import Json, build_spec

_pages_with_plotly: set[str] = set()
"""The IDs of the browser pages that this process has sent Plotly's script to."""


class _Channel(ipywidgets.Widget):
    """A widget model with no view, which carries all messages between an explorer and the page.

    anywidget discards every message from Python to a model whose module took more than two seconds
    to import, which any module can on a busy machine. A plain model has no such timeout.
    """

    state, view = (traitlets.Dict().tag(sync=True) for _ in range(2))


class Explorer[R: ResultView](anywidget.AnyWidget):
    """Filters, a plot and a table. The rows stay in Python, so their number is not limited."""

    spec = traitlets.Dict().tag(sync=True)
    state, view = traitlets.Dict(), traitlets.Dict()
    _channel = traitlets.Instance(_Channel, allow_none=True).tag(
        sync=True, **ipywidgets.widget_serialization
    )

    def __init__(self, source: ExplorerSource[R], to_csv: Callable[[R], bytes]) -> None:
        self._esm = read_assets(*SHARED_SCRIPTS, "widget.js")
        self._css = read_assets("layout.css")
        self._engine, self._to_csv = QueryEngine(source), to_csv
        spec = build_spec(source, source.encode_columns(), Currency(), is_report=False)
        state = spec["initialState"]
        channel = _Channel(state=state, view=self._engine.compute_view(state))
        super().__init__(spec=spec, _channel=channel)
        for name in "state", "view":
            traitlets.link((channel, name), (self, name))
        self.observe(self._update_view, "state")
        channel.on_msg(self._handle_request)

    @property
    def selection(self) -> R:
        """The rows that pass the filters, in the table's order."""
        return self._engine.select_rows(self.state)

    def close(self) -> None:
        """Remove the widget from the page, and release its rows."""
        if self._channel is not None:
            self._channel.close()
        super().close()

    def _update_view(self, _change: object) -> None:
        self.view = self._engine.compute_view(self.state)

    def _handle_request(self, channel: _Channel, request: Json, _buffers: object) -> None:
        if request["type"] == "download":
            channel.send(request, [self._to_csv(self._engine.select_rows(request["state"]))])
        elif request["pageId"] not in _pages_with_plotly:
            channel.send(request, [f"{get_plotly_script()}export default Plotly;".encode()])
            _pages_with_plotly.add(request["pageId"])
