# Tests Stigma on Linux, Windows and macOS, and builds its programs and client libraries for each.
# The suites that need more than Rust are in `.ci/run`.
name: Platforms

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # The `rust-version` of Cargo.toml.
  RUSTUP_TOOLCHAIN: "1.95"
  CARGO_INCREMENTAL: "0"
  CARGO_PROFILE_DEV_DEBUG: "false"

defaults:
  run:
    shell: bash

jobs:
  test:
    name: Test on ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      # `tests/api/layers.rs` asks cargo about packages, offline.
      - run: cargo fetch --locked
      - name: Print the engine's hashes
        run: |
          cargo build --locked --workspace --example hashes
          target/debug/examples/hashes >hashes.txt
      - uses: actions/upload-artifact@v5
        with:
          name: hashes-${{ matrix.runner }}
          path: hashes.txt
      - run: cargo test --locked --workspace --no-fail-fast
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
        if: ${{ !cancelled() }}

  compare:
    name: Compare the hashes
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/download-artifact@v6
        with:
          pattern: hashes-*
      - run: diff --from-file hashes-ubuntu-24.04/hashes.txt hashes-{ubuntu-24.04-arm,windows-2025,macos-15}/hashes.txt

  build:
    name: Build for ${{ matrix.platform }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest glibc on offer, since a build needs one at least as new as its own.
          - { platform: linux-x86_64, runner: ubuntu-22.04, library: lib%s.so }
          - { platform: linux-arm64, runner: ubuntu-22.04-arm, library: lib%s.so }
          - { platform: windows-x86_64, runner: windows-2025, library: "%s.dll", suffix: .exe }
          - { platform: macos-arm64, runner: macos-15, library: lib%s.dylib }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --release --locked --package stigma-server --package stigma-client-sim
      - run: cargo build --release --locked --package stigma-c
      - run: cargo build --release --locked --manifest-path client/godot/Cargo.toml
      - name: Pack
        env:
          FOLDER: stigma-${{ matrix.platform }}
          LIBRARY: ${{ matrix.library }}
          SUFFIX: ${{ matrix.suffix }}
        run: |
          c_library=target/release/${LIBRARY/\%s/stigma_c}
          mkdir -p "$FOLDER"/{bin,c,godot/addons}
          cp LICENSE-APACHE LICENSE-MIT "$FOLDER"
          cp "target/release/stigma$SUFFIX" "target/release/stigma-client-sim$SUFFIX" "$FOLDER/bin"
          cp "$c_library" client/c/include/stigma.h "$FOLDER/c"
          if [ "$RUNNER_OS" = Windows ]; then cp "$c_library.lib" "$FOLDER/c"; fi
          cp -R client/csharp "$FOLDER/csharp"
          cp -R client/godot/project/addons/stigma "$FOLDER/godot/addons"
          mkdir -p "$FOLDER/csharp/Plugins" "$FOLDER/godot/addons/stigma/bin"
          cp "$c_library" "$FOLDER/csharp/Plugins"
          cp "client/godot/target/release/${LIBRARY/\%s/stigma_godot}" "$FOLDER/godot/addons/stigma/bin"
          "$FOLDER/bin/stigma" run config/scenarios/cradle.toml --ticks 64
          # An artifact's own archive would forget which files are programs.
          tar -czf "$FOLDER.tar.gz" "$FOLDER"
      - uses: actions/upload-artifact@v5
        with:
          name: stigma-${{ matrix.platform }}
          path: stigma-${{ matrix.platform }}.tar.gz
          if-no-files-found: error
