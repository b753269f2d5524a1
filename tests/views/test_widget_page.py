"""The widget in JupyterLab. The tests share a server, and each has its own notebook and kernel."""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from explorer_page import ExplorerPage, exercise_controls, exercise_plot, sort_rows
from playwright.sync_api import expect
from samples import make_rules_with_special_labels

import apriori_numba as an

pytestmark = pytest.mark.browser
SERVER_TIMEOUT_SECONDS = 180
BASKETS = [list("abcde"), list("abcd"), list("abc"), list("ab"), list("ae"), list("cde")]
SMALL_EXPLORER = f"import apriori_numba as an\nan.mine({BASKETS}, min_count=1).rules().explore()"
DELAY_MODULE_IMPORTS = """
globalThis.Blob = class extends Blob {
  constructor(parts = [], options) {
    const isWidgetModule = typeof parts[0] === "string" && parts[0].includes("an-explorer");
    const delay = "await new Promise((resolve) => setTimeout(resolve, 2500));";
    super(isWidgetModule ? [delay, ...parts] : parts, options);
  }
};
"""
"""Makes the widget's module miss anywidget's timeout of two seconds, as on a busy machine."""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Run JupyterLab on loopback, and yield its `url`, `token` and `root_dir`."""
    root, settings = tmp_path_factory.mktemp("notebooks"), tmp_path_factory.mktemp("jupyter")
    # The prompt for news would cover the controls in a corner of the page.
    (extension := settings / "lab/user-settings/@jupyterlab/apputils-extension").mkdir(parents=True)
    (extension / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={secrets.token_hex()}"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=None",
    ]
    import_paths = Path(an.__file__).parents[1], Path(__file__).parents[1]
    environment = os.environ | {
        "JUPYTER_CONFIG_DIR": str(settings),
        "JUPYTER_RUNTIME_DIR": str(settings),
        "PYTHONPATH": os.pathsep.join(map(str, import_paths)),
    }
    with subprocess.Popen(command, cwd=root, env=environment) as process:
        try:
            deadline = time.monotonic() + SERVER_TIMEOUT_SECONDS
            while not any(settings.glob("jpserver-*-open.html")):  # Written after the JSON file.
                assert process.poll() is None, "JupyterLab exited."
                assert time.monotonic() < deadline, "JupyterLab did not start."
                time.sleep(0.1)
            yield json.loads(next(settings.glob("jpserver-*.json")).read_text())
        finally:
            process.terminate()


class NotebookPage:
    """A page object for a new notebook of code `cells`, in its own workspace."""

    def __init__(self, page, server, cells):
        self.page, name = page, secrets.token_hex(4)
        notebook = nbformat.v4.new_notebook(
            cells=list(map(nbformat.v4.new_code_cell, cells)),
            metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        )
        nbformat.write(notebook, Path(server["root_dir"], f"{name}.ipynb"))
        page.route(lambda url: not url.startswith(server["url"]), lambda route: route.abort())
        page.goto(f"{server['url']}lab/workspaces/{name}/tree/{name}.ipynb?token={server['token']}")
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function("""() => {
          const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
          return kernel?.status === "idle" && kernel.connectionStatus === "connected";
        }""")

    def start_cell(self, index):
        self.page.evaluate(
            """index => {
              jupyterapp.shell.currentWidget.content.activeCellIndex = index;
              window.execution = jupyterapp.commands.execute("notebook:run-cell");
            }""",
            index,
        )

    def run_cell(self, index):
        self.start_cell(index)
        self.page.evaluate("execution.then(() => null)")

    def save_and_reload(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        self.page.reload()

    def shut_down_kernel(self):
        self.page.evaluate("window.jupyterapp?.shell.currentWidget?.sessionContext?.shutdown()")


@pytest.fixture
def open_notebook(open_page, server):
    """Return a function that opens a notebook of `cells`, after running `init_script`."""
    notebooks = []

    def open_notebook(*cells, init_script=""):
        (page := open_page()).add_init_script(init_script)
        notebooks.append(NotebookPage(page, server, cells))
        return notebooks[-1]

    yield open_notebook
    for notebook in notebooks:
        notebook.shut_down_kernel()


def turn_page(page, expected_page):
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator(".an-page")).to_contain_text(f"page {expected_page} of")


def test_widget_controls_match_python(open_notebook, tmp_path):
    notebook = open_notebook(
        "from samples import make_rules_with_special_labels\n"
        "explorer = make_rules_with_special_labels().explore()\nexplorer",
        "print('selected', len(explorer.selection))",
        "explorer.state = explorer.spec['initialState']",
    )
    notebook.run_cell(0)
    explorer = ExplorerPage(page := notebook.page, rules := make_rules_with_special_labels())
    exercise_plot(explorer)
    remaining = exercise_controls(explorer, tmp_path)
    notebook.run_cell(1)
    expect(page.get_by_text(f"selected {len(remaining)}")).to_be_visible()
    notebook.run_cell(2)
    explorer.expect_rows(sort_rows(rules))
    assert page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').count() == 0


def test_widget_responds_after_delayed_start(open_notebook):
    notebook = open_notebook(SMALL_EXPLORER, init_script=DELAY_MODULE_IMPORTS)
    notebook.run_cell(0)
    turn_page(notebook.page, 2)
    expect(notebook.page.locator(".an-plot .point").first).to_be_visible()


def test_widget_returns_after_five_runs_and_a_reload(open_notebook):
    notebook = open_notebook(SMALL_EXPLORER)
    for _ in range(5):
        notebook.run_cell(0)
    turn_page(page := notebook.page, 2)
    frame_sizes = []
    page.on(
        "websocket",
        lambda socket: socket.on("framereceived", lambda frame: frame_sizes.append(len(frame))),
    )
    notebook.save_and_reload()
    turn_page(page, 3)
    expect(page.locator(".an-plot .point").first).to_be_visible()
    assert 4e6 < sum(frame_sizes) < 8e6  # Plotly's script was sent once.


def test_rows_are_marked_as_stale_while_kernel_is_busy_or_gone(open_notebook, tmp_path):
    release_path = tmp_path / "release"
    notebook = open_notebook(
        SMALL_EXPLORER,
        "import os, time\nfrom apriori_numba.views.progress import Progress\n"
        "with Progress(None, 'itemsets'):\n"
        f"    while not os.path.exists({str(release_path)!r}):\n        time.sleep(0.05)",
    )
    notebook.run_cell(0)
    page = notebook.page
    notice, progress = page.get_by_text("Out of date"), page.get_by_text("starting: 0 itemsets")
    turn_page(page, 2)
    notebook.start_cell(1)
    expect(progress).to_be_visible()
    page.get_by_role("button", name="Next", exact=True).click()
    expect(notice).to_be_visible()
    release_path.touch()
    expect(page.locator(".an-page")).to_contain_text("page 3 of")
    expect(notice).to_be_hidden()
    expect(progress).to_have_count(0)

    notebook.shut_down_kernel()
    page.get_by_role("button", name="Next", exact=True).click()
    expect(notice).to_be_visible()


def test_keys_reach_each_kind_of_control(open_notebook):
    notebook = open_notebook(SMALL_EXPLORER, "1")
    notebook.run_cell(0)
    page, root = notebook.page, notebook.page.locator(".an-explorer")

    def press_keys(control, *keys):
        control.focus()
        for key in "m", *keys:  # As a shortcut, "m" converts the cell to Markdown.
            page.keyboard.press(key)
        assert page.locator(".jp-MarkdownCell").count() == 0
        expect(control).to_be_focused()

    press_keys(root.locator("summary").first, "Enter")
    press_keys(slider := root.get_by_label("support slider"), "ArrowUp", "ArrowRight")
    expect(slider).to_have_value("2")
    press_keys(box := root.get_by_label("count at most", exact=True), "Backspace", "3", "Enter")
    expect(box).to_have_value("3")
    press_keys(select := root.get_by_label("across"), "ArrowDown")
    expect(select).to_have_value("confidence")
    press_keys(root.get_by_label("Side of the rule"), "ArrowDown")
    press_keys(root.get_by_label("Search the items"), "Backspace", "ArrowDown", "Enter")
    press_keys(root.locator("th").get_by_text("count", exact=True), "Enter")
    rules = an.mine(BASKETS, min_count=1).rules()
    rows = rules.filter(min_count=3, max_count=3, antecedent_has="b")
    ExplorerPage(page, rules).expect_rows(sort_rows(rows, "count"))
