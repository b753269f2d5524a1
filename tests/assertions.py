"""Assertions on the attributes of errors."""

from contextlib import contextmanager

import pytest

import apriori_numba as an


@contextmanager
def expect_error(code=None, error_type=an.InputError, **attributes):
    """Expect an error with this `code`, if one is given, and with these other `attributes`."""
    with pytest.raises(error_type) as caught:
        yield caught
    expected = attributes if code is None else {"code": code, **attributes}
    assert {name: getattr(caught.value, name) for name in expected} == expected, caught.value


def list_suggested_options(error):
    """Return the keyword arguments of each suggestion that needs no choice by the user."""
    suggestions = (each for each in error.suggestions.values() if isinstance(each, dict))
    return [dict(each) for each in suggestions if ... not in each.values()]
