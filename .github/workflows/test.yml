name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: make test PYTHON=python TORCH_INDEX=https://download.pytorch.org/whl/cpu
      - uses: actions/upload-artifact@v4  # `make test` has built the manual
        with:
          name: manual
          path: site
