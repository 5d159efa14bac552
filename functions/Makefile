# For `sam build`. The handlers need no package of their own, so they build without the runtime's Python.
# One Python call, since Windows has no POSIX shell.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
COPY := import shutil, sys; shutil.copytree('.', sys.argv[1], dirs_exist_ok=True, ignore=shutil.ignore_patterns(*sys.argv[2:]))

build-%:
	@$(PYTHON) -c "$(COPY)" "$(ARTIFACTS_DIR)" Makefile __pycache__ .DS_Store
