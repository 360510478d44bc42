BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint servers

demo: $(INSTALLED)
	$(BIN)/spanwatch demo $(ARGS)

test: servers
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

servers: $(INSTALLED)
	scripts/get-servers .venv

$(INSTALLED): .python-version pyproject.toml constraints.txt
	scripts/make-venv .venv
	scripts/install-into .venv -e '.[dev]'
	touch $@
