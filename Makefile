TOOLS := $(CURDIR)/.tools/python/bin
STRICT := -Xswiftc -warnings-as-errors
RELEASE := swift build -c release --static-swift-stdlib
SWIFT_FILES := Package.swift Sources Tests Benchmarks AppleCheck/Package.swift AppleCheck/StandIns
UNITTEST := $(TOOLS)/python -m unittest discover --start-directory Tests/Command

.PHONY: build demo test test-slow check-apple lint format bench tools clean
.NOTPARALLEL:

# The runtime is linked in, so that the command starts several times faster and runs without a toolchain.
build:
	@scripts/setup build
	$(RELEASE) --product atrest

demo: build
	@scripts/demo .build/release/atrest

test: build tools
	swift build --build-tests $(STRICT)
	scripts/with-services swift test --skip-build --disable-xctest
	$(UNITTEST)

test-slow: build tools
	swift build --build-tests $(STRICT)
	ATREST_THOROUGH=1 scripts/with-services swift test --skip-build --disable-xctest --filter 'WorkloadTests|VaultFaultTests|SuspensionTests|InboxTests|FieldDatabaseTests|AuditTests'
	$(UNITTEST) --pattern 'slow_*.py' --verbose

check-apple: build
	@scripts/check-apple .build/release/atrest

lint: tools
	@scripts/setup actionlint
	.tools/actionlint/bin/actionlint .github/workflows/*.yml
	swift format lint --strict --recursive $(SWIFT_FILES)
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy
	swift build --build-tests $(STRICT)

format: tools
	swift format --in-place --recursive $(SWIFT_FILES)
	$(TOOLS)/ruff check --select I --fix
	$(TOOLS)/ruff format

# `make bench PARTS="ram memory"` runs only those parts.
bench: build tools
	$(RELEASE) --product AtRestBenchmarks
	$(TOOLS)/python Benchmarks/run.py $(PARTS)

tools:
	@scripts/setup test

clean:
	rm -rf .build .tools AppleCheck/.build
