PYTHON ?= python3

.PHONY: demo test lint benchmark install
demo test lint benchmark install:
	$(PYTHON) make.py $@
