export PATH := $(CURDIR)/.venv/bin:$(PATH)
# The lab makes namespaces and mounts, so it runs as root.
AS_ROOT := $(if $(filter 0,$(shell id -u)),env,sudo env) PATH="$(PATH)" \
	PYTHONPATH="$(CURDIR)/tests/lab/startup" GPULAB_BYTECODE="$(CURDIR)/.venv/gpulab-cache/bytecode"
# Each of these starts its own sites, so several run at once. The virtual machine is too slow for `make test`.
SCENARIOS := $(filter-out molecule/vm,$(patsubst %/molecule.yml,%,$(wildcard molecule/*/molecule.yml)))
INTEGRATION := $(wildcard tests/integration/test_*.py)
# These go first, so that no core idles at the end.
LONGEST := $(addprefix molecule/,maintenance hgx split_host default fleet passthrough pci_vfs) \
	$(patsubst %,tests/integration/test_%.py,cloud_faults host_fault_sweeps explain verify lab_moves takeover \
		sharing advice changes_under_servers metrics nova_starts reboot nova_gpu_config replayed_histories)
JOBS ?= $(shell echo $$(( $$(nproc) < 5 ? $$(nproc) + 2 : 6 )))
SIDE_BY_SIDE = --no-print-directory --jobs=$(JOBS) --output-sync --keep-going

.PHONY: $(SCENARIOS) $(INTEGRATION)
.PHONY: help install demo check test test-tools test-vm test-releases test-package test-deployers test-manual bench docs lint lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' Makefile

install: ## Install the pinned tools
	@tools/install.sh

demo: install ## Provision a simulated site under real Nova, and boot guests on it
	@$(AS_ROOT) python -m gpulab.demo

check: install ## The inner loop: ruff, mypy, the import rules and the unit tests
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-cache --no-logo
	pytest --numprocesses=auto --dist=loadfile tests/unit

test: install ## Everything: also ansible-lint, the integration tests and Molecule
	@$(MAKE) $(SIDE_BY_SIDE) check lint test-tools
	@$(AS_ROOT) $(MAKE) $(SIDE_BY_SIDE) $(LONGEST) $(SCENARIOS) $(INTEGRATION)

test-tools:
	@tools/install-browser.sh
	@tools/fetch-prometheus.sh
	@tests/package/environments.sh install tools

lint: install
	ansible-lint

$(SCENARIOS):
	molecule test --scenario-name $(@F)

$(INTEGRATION):
	pytest -p no:cacheprovider $@

test-vm: ## Provision and reboot a real kernel in QEMU
	@tools/install.sh tests/lab/vm-apt-packages.txt
	$(AS_ROOT) molecule test --scenario-name vm

test-releases: install ## Provision and boot on Nova 22, 27, 31 and the newest
	@tests/releases/environments.sh
	$(AS_ROOT) pytest tests/releases

test-package: install ## Run every playbook from an installed copy; ansible-test; the examples; the upgrade from 0.2.0
	@tests/package/environments.sh
	$(AS_ROOT) pytest -p no:cacheprovider tests/package

test-deployers: ## Render our inputs with the real deployers, and boot on the result; CHECKOUTS=DIR adds those from Git
	@tools/install.sh tests/deployers/apt-packages.txt
	@tests/deployers/environments.sh
	@$(if $(CHECKOUTS),tests/deployers/checkouts/install-helm.sh)
	$(AS_ROOT) CHECKOUTS="$(abspath $(CHECKOUTS))" pytest -p no:cacheprovider tests/deployers \
		$(if $(CHECKOUTS),,--ignore=tests/deployers/checkouts)

test-manual: install ## Run the commands of the tutorial and the guides on the lab, and compare what they print
	$(AS_ROOT) pytest -p no:cacheprovider tests/manual

bench: install ## Measure speed against the targets in docs/reference/speed.md; BENCH=NAME picks some
	@tools/install-browser.sh
	@cd tests && $(AS_ROOT) python -m benchmarks $(BENCH)

docs: install ## Write the reference of variables, modules and findings from the code
	python -m tools.docs

lock: install ## Pin the tools, the Ansible releases, the deployers and the older Nova releases again
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate tests/requirements.in -o tests/requirements.txt
	tests/package/environments.sh lock
	tests/deployers/environments.sh lock
	tests/releases/environments.sh lock
