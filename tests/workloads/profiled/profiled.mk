# The programs that the tests profile. Their flags shape the stacks, so CFLAGS has no say.

PROFILED := tests/workloads/profiled
PROFILED_CC = $(CC) $(BASE_FLAGS) -O2 -g -fno-optimize-sibling-calls -Wl,--build-id $(CPPFLAGS) \
	$(LDFLAGS)
WITH_POINTERS := -fno-omit-frame-pointer -momit-leaf-frame-pointer

BUSY := $(addprefix $(BUILD)/workloads/busy,-static -pie -fp -other)
PROFILED_WORKLOADS := $(BUSY) $(BUILD)/workloads/bare

$(PROFILED_WORKLOADS): $(PROFILED)/profiled.mk $(PROFILED)/split.h | $(BUILD)/found/build

$(BUILD)/workloads/busy-static: VARIANT := -fomit-frame-pointer -static
$(BUILD)/workloads/busy-pie: VARIANT := -fomit-frame-pointer -fPIE -pie
$(BUILD)/workloads/busy-fp: VARIANT := $(WITH_POINTERS) -fPIE -pie
$(BUILD)/workloads/busy-other: VARIANT := -static -Dleaf=wrong_leaf -Dheavy=wrong_heavy

$(BUSY): $(PROFILED)/busy.c tests/workloads/actor_base.h
	$(call step,CC)$(PROFILED_CC) $(VARIANT) -pthread $< -o $@

$(BUILD)/workloads/bare: $(PROFILED)/bare.c
	$(call step,CC)$(PROFILED_CC) $(WITH_POINTERS) -fno-stack-protector -static -nostdlib $< -o $@
