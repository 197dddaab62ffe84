name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04, target: x86_64 }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm, target: aarch64 }
          - { platform: macos-x86_64, runner: macos-15-intel, target: x86_64 }
          - { platform: macos-arm64, runner: macos-15, target: aarch64 }
          - { platform: windows-x86_64, runner: windows-2025, target: x64 }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build one abi3 wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --out dist
      - name: Test it with no extra
        run: |
          python -m pip install dist/*-abi3-*.whl pytest
          python -m pytest tests/package/test_install.py
      - name: Test it with every extra
        if: runner.os != 'Windows'
        run: |
          wheel=(dist/*.whl)
          python -m pip install "${wheel[0]}[dev]"
          python -m pytest -m "not reference"
      # The scan's tests need cyvcf2, which has no Windows build, and the docs' commands are for bash.
      - name: Test it without the scan
        if: runner.os == 'Windows'
        run: |
          wheel=(dist/*.whl)
          python -m pip install "${wheel[0]}[sklearn,plot]" hypothesis polars pyarrow statsmodels
          python -m pytest --ignore tests/eqtl --ignore tests/released --ignore tests/package/test_docs.py
      - uses: actions/setup-python@v6
        with:
          python-version: "3.x"
      - name: Test the same wheel on the newest Python
        run: |
          python -m pip install dist/*.whl pytest
          python -m pytest tests/package/test_install.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.platform }}
          path: dist/*.whl
          if-no-files-found: error
