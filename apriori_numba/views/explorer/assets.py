"""The scripts and style sheets of the front end."""

from importlib.resources import files

from ...extras import import_optional

SHARED_SCRIPTS = (
    "dom.js",
    "numbers.js",
    "search.js",
    "bounds.js",
    "table.js",
    "plot.js",
    "layout.js",
)
"""The parts of the one JavaScript module that `widget.js` or `report.js` completes."""


def read_assets(*names: str) -> str:
    """Concatenate the files `names` of this package."""
    return "".join(files(__package__).joinpath(name).read_text(encoding="utf-8") for name in names)


def get_plotly_script() -> str:
    """Return the script of the installed Plotly, which defines the constant `Plotly`."""
    script = import_optional("plotly.offline", "explore").get_plotlyjs()
    return (
        f"const Plotly = (module => {{\n{script}\nreturn module.exports; }})({{exports: {{}}}});\n"
    )
