name: Tests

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
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        # The oldest that pyproject.toml allows, and the newest release.
        python: ["3.11", "3.x"]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          check-latest: true
      - name: Install the programs that tests use
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y tmux bubblewrap socat git-crypt git-lfs
          # Without this, Ubuntu does not let bubblewrap make a sandbox.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the programs that tests use
        if: runner.os == 'macOS'
        run: brew install tmux git-crypt git-lfs
      - run: make check
        if: runner.os == 'Linux' && matrix.python == '3.11'
      - run: make test
      - run: make test-slow
        if: ${{ !cancelled() }}
      - run: make wheel
        if: ${{ !cancelled() }}
