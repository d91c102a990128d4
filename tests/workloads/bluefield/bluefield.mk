# The BlueField-3 simulator. Only for this machine's processor: the arm64 sysroot has no libfuse.

BLUEFIELD := $(BUILD)/workloads/bluefield

ifeq ($(firstword $(subst -, ,$(shell $(CC) -dumpmachine))),$(shell uname -m))
workloads benchmarks: $(BLUEFIELD)
endif

$(BLUEFIELD): $(wildcard tests/workloads/bluefield/*.[ch]) | $(BUILD)/found/build
	$(Q)CC='$(CC) $(CPPFLAGS)' scripts/require test libfuse3-dev=fuse3/fuse_opt.h
	$(call step,CC)$(CC) $(BASE_FLAGS) -Iloader $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(filter %.c,$^) \
		-lfuse3 -o $@
