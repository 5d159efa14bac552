# For `sam build`. One Python call, since Windows has no POSIX shell.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
# SAM runs this in a copy of the folder. The project is found from this file's path, which may have spaces.
PROJECT := $(subst /layers/cloud_sdks/Makefile,,$(subst \,/,$(strip $(MAKEFILE_LIST))))

build-CloudSdksLayer:
	$(PYTHON) "$(PROJECT)/scripts/build_layer.py" cloud-sdks "$(ARTIFACTS_DIR)"
