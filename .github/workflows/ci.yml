name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: swift:6.2-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update -qq && apt-get install -y -qq make
      - run: make demo example test check-apple docs

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: swift build --build-tests
      # First, because it leans hardest on the system's own SQLite.
      - name: The VFS in WAL mode
        run: swift test --skip-build --filter WorkloadTests
      - name: Whole Core Data and SwiftData stores
        run: swift test --skip-build --filter 'WholeStoreTests|RoutedFileTests'
      - run: swift test --skip-build

  ios:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: xcodebuild build -scheme AtRestApple -destination 'generic/platform=iOS Simulator'
      # The tests that start other processes are skipped there.
      - run: xcodebuild test -scheme AtRest-Package -destination 'platform=iOS Simulator,name=iPhone 16'
