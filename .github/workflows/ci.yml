name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  simulator:
    name: Format, lint, build, book and tests
    runs-on: ubuntu-24.04
    # It has the versions of clang-format and clang-tidy that .ci/run asks for.
    container: debian:bookworm
    timeout-minutes: 120
    steps:
      - name: Install git
        run: |
          apt-get -qq update
          apt-get -qq install --no-install-recommends git ca-certificates
          # The workspace belongs to the runner's user, and the container's is root.
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install micromamba, which fetches the book's tools
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: book
          path: build/book

  # Set the repository's variable GPU_RUNNER to the label of a runner with an NVIDIA card. A pull
  # request may hold anyone's code, so it never runs there.
  gpu:
    name: Tests on a card
    if: vars.GPU_RUNNER != '' && github.event_name != 'pull_request'
    needs: simulator
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Make sure of the card, since the tests would fall back on the simulator
        run: ./warpwise run reduction --gpu
      - run: make test
      - run: tools/sanitize
