# BPF objects, and the skeleton headers that embed them. The objects use no system header and are
# the same for every architecture, so the skeletons here serve cross builds too.

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=skel/%.skel.h)
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -g -O2 -Wall -Wextra -Wno-unused-parameter $(WERROR) \
	-fdebug-prefix-map=$(CURDIR)=. -Ivmlinux -Ibpf

build/bpf/%.bpf.o: bpf/%.bpf.c
	$(call step,BPF)$(CLANG) $(BPF_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $@.dwarf
	$(Q)$(BPFTOOL) gen object $@ $@.dwarf

skel/%.skel.h: build/bpf/%.bpf.o
	$(call step,SKEL)$(BPFTOOL) gen skeleton $< name $*_bpf > $@

.SECONDARY: $(BPF_SOURCES:bpf/%.c=build/bpf/%.o)
-include $(wildcard build/bpf/*.d)
