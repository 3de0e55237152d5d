name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    # Debian packages Chromium, which Ubuntu has only as a snap. Root starts the real Slurm.
    container: python:3.11-bookworm
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
      - run: .ci/run
      - uses: actions/upload-artifact@v6
        with:
          name: docs
          path: site
