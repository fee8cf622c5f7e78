# This workflow has passed actionlint, and has not yet run on GitHub.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: rust:1.95-bookworm
      # The tests need orphans to be reaped, and gdb must be able to attach.
      options: --init --cap-add SYS_PTRACE
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
      - run: scripts/package dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist
