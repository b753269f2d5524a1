"""The explorer: one front end, `layout.js`, for the notebook widget and for the HTML report.

The front end receives a *spec* once (`spec.py`). It then sends a *state*, the values of all its
controls, and renders the *view* that it gets back. The widget computes views in Python
(`query.py`), and the report in JavaScript from the rows that it embeds (`report.js`). A view names
the state that it was computed for, and is marked as out of date under any other state.
"""
