# BPF objects, and the skeleton headers that embed them. The objects use no system header and are
# the same for every architecture, so the skeletons here serve cross builds too.

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
# NAME_probed reads kernel memory through helpers, for kernels without typed task pointers.
BPF_NAMES := $(foreach name,$(BPF_SOURCES:bpf/%.bpf.c=%),$(name) $(name)_probed)
SKELETONS := $(BPF_NAMES:%=skel/%.skel.h)
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -g -O2 -Wall -Wextra -Wno-unused-parameter $(WERROR) \
	-fdebug-prefix-map=$(CURDIR)=. -Ivmlinux -Ibpf

define compile_bpf
$(call step,BPF)$(CLANG) $(BPF_FLAGS) $(1) -MMD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $@.dwarf
$(Q)$(BPFTOOL) gen object $@ $@.dwarf
endef

build/bpf/%_probed.bpf.o: bpf/%.bpf.c
	$(call compile_bpf,-DPROBED_READS)

build/bpf/%.bpf.o: bpf/%.bpf.c
	$(call compile_bpf)

skel/%.skel.h: build/bpf/%.bpf.o
	$(call step,SKEL){ echo '/* NOLINTBEGIN */'; $(BPFTOOL) gen skeleton $< name $*_bpf && \
		echo '/* NOLINTEND */'; } > $@

.SECONDARY: $(BPF_NAMES:%=build/bpf/%.bpf.o)
-include $(wildcard build/bpf/*.d)
