# placed.c once more, with OpenMP. Only for this machine's processor, whose libgomp comes with gcc.

ifeq ($(firstword $(subst -, ,$(shell $(CC) -dumpmachine))),$(shell uname -m))
workloads: $(BUILD)/workloads/placed-openmp
endif

$(BUILD)/workloads/placed-openmp: tests/workloads/placed.c | $(BUILD)/found/build
	$(call step,CC)$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -fopenmp $< -o $@
