name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0  # the promise tests run the first release, which they take from the history
      - uses: actions/setup-python@v5
        with:
          # The last is the default, and the oldest that we support. The emulator runs the functions on 3.13.
          python-version: |
            3.13
            3.11
          cache: pip
          cache-dependency-path: requirements/*.txt
      - run: bash .ci/run
