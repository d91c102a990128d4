# A first look at ktally, on workloads of its own.

.PHONY: run demo

run: ## install what is missing, then count a few real workloads (root)
	+$(Q)$(call install_then_make,build run,demo)

demo: $(BUILD)/ktally
	$(Q)tests/demo/run $(BUILD)/ktally
