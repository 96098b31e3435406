# Everything uses the release profile, because each profile builds the HiGHS solver anew.

TARGET := $(or $(CARGO_TARGET_DIR),target)
EGGRESS := $(TARGET)/release/eggress
DEMO := $(TARGET)/demo
XDSL := $(TARGET)/xdsl

export PATH := $(PATH):$(abspath $(XDSL))/bin

.PHONY: demo test xdsl lint bless bench

# Compiles a C program, shows how its registers were allocated, and runs it.
demo:
	@scripts/install-tools demo
	cargo build --release --locked
	@mkdir -p '$(DEMO)'
	'$(EGGRESS)' compile examples/demo.c --summary -o '$(DEMO)/demo.s'
	riscv64-linux-gnu-gcc -static '$(DEMO)/demo.s' -o '$(DEMO)/demo'
	qemu-riscv64 '$(DEMO)/demo'

test:
	@scripts/install-tools test
	@command -v xdsl-opt >/dev/null || $(MAKE) xdsl
	cargo test --release --locked --workspace --no-fail-fast

xdsl:
	@echo 'Installing xDSL with pip, into $(XDSL)'
	python3 -m venv '$(XDSL)'
	'$(XDSL)/bin/pip' install --quiet 'xdsl==0.75.0'

lint:
	@scripts/install-tools lint
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	cargo clippy --release --locked --no-default-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --release --locked --workspace --no-deps
	shellcheck .ci/run scripts/*

# Accepts the present output of the file tests. Read the diff before you commit it.
bless:
	BLESS=1 cargo test --release --test files

# Checks that compile time and memory grow in proportion to the input.
bench:
	cargo bench --bench scaling
