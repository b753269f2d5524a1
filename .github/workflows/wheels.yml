name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Build the sdist, and from it a wheel with the portable targets
        env:
          APRIORI_NUMBA_TARGETS: portable
        run: |
          python -m pip install build
          python -m build
      - name: Check that the wheel compiles nothing
        run: |
          python -m pip install dist/*.whl
          python .ci/check_wheel.py
      - name: Test the wheel's kernels
        env:
          PYTHONUTF8: "1"
        run: |
          python -m pip install "$(echo dist/*.whl)[all]" --group dev
          rm -r apriori_numba  # The tests must import the installed package.
          python -m pytest tests/kernels tests/mining tests/rules
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist/
