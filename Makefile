PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
INSTALL := $(BIN)/python -m pip install
# uv is quicker, but reads none of pip's settings, such as the address of a mirror.
ifdef CI
INSTALL := $(INSTALL) --quiet --constraint constraints.txt uv && $(BIN)/uv pip install --system-certs --compile-bytecode --python .venv
endif
# Tests start hundreds of processes, and each would compile the line again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo tools test test-slow test-all lint test-real-model soak bench bench-brief bench-evidence bench-context bench-room bench-trees bench-sampling screenshots docs constraints

demo: $(READY)
	$(BIN)/shiftline demo

# The outside programs that some tests run. It needs npm and micromamba.
tools:
	npm install --silent --no-package-lock --prefix .tools opencode-ai@1.19.5 @anthropic-ai/sandbox-runtime@0.0.78 \
		vitest@3.2.7 jest@30.5.2
	cd .tools && test -f api.github.com.json || { npm pack --silent @octokit/openapi@24.0.0 && \
		tar -xzf octokit-openapi-*.tgz --strip-components 2 package/generated/api.github.com.json; }
	test -x .tools/gitea/bin/gitea || micromamba create --quiet --yes --prefix $(CURDIR)/.tools/gitea -c conda-forge gitea=1.25
	test -x .tools/ntfy/bin/ntfy || micromamba create --quiet --yes --prefix $(CURDIR)/.tools/ntfy -c conda-forge ntfy=2.21
	test -x .tools/temporal/bin/temporal || micromamba create --quiet --yes --prefix $(CURDIR)/.tools/temporal -c conda-forge temporalio-cli
	test -x .tools/python/bin/python || micromamba create --quiet --yes --prefix $(CURDIR)/.tools/python -c conda-forge python=3.13
	test -x .tools/go/bin/go || micromamba create --quiet --yes --prefix $(CURDIR)/.tools/go -c conda-forge go-nocgo=1.26

TOOLS := $(CURDIR)/.tools
test test-slow test-all bench: export PATH := $(PATH):$(TOOLS)/node_modules/.bin:$(TOOLS)/gitea/bin:$(TOOLS)/go/bin:$(TOOLS)/temporal/bin:$(TOOLS)/ntfy/bin
# Sandboxed commands run at niceness 10. At the usual priority, the other workers' tests would starve them.
PYTEST := nice -n 9 $(BIN)/pytest -n 4 --dist worksteal
test: $(READY)
	$(PYTEST)

test-slow: $(READY)
	$(PYTEST) -m slow

test-all: $(READY)
	$(PYTEST) -m "not real_model"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs `ollama` and `llama-server` on the path, and downloads a 270 MB model.
test-real-model: $(READY)
	$(BIN)/pytest -m real_model -s

# Needs `make tools`.
soak: $(READY)
	$(BIN)/python benchmarks/soak.py

# Needs npm and `make tools`.
bench: $(READY)
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/suites.py

bench-brief: $(READY)
	$(BIN)/python benchmarks/brief.py

bench-evidence: $(READY)
	$(BIN)/python benchmarks/evidence.py

bench-context: $(READY)
	$(BIN)/python benchmarks/context.py

bench-room: $(READY)
	$(BIN)/python benchmarks/room.py

bench-sampling: $(READY)
	$(BIN)/python benchmarks/sampling.py

# Needs npm.
bench-trees: $(READY)
	$(BIN)/python benchmarks/trees.py

# Needs tmux and rsvg-convert.
screenshots: $(READY)
	$(BIN)/python screenshots/make.py

docs: $(READY)
	$(BIN)/python docs/generate.py

constraints: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
