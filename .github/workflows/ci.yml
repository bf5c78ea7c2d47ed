name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        environment: [check, lowest]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install tox
      - run: tox -e ${{ matrix.environment }}

  # The main job as a user installs and runs it, against the committed baseline.
  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install .
      - run: cxr-bench run --methods dcl,kb_align
      - run: cxr-bench check runs --baseline tests/drift/retrained.json --junit drift.xml
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: drift
          path: drift.xml
