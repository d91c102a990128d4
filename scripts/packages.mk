# Which targets install packages, and how the others say what they lack.

# $(call install_then_make,GROUPS,TARGETS), on a recipe line that starts with "+". A second make
# looks for the tools afresh. It runs on every CPU unless -j was given.
install_then_make = scripts/install-packages $(1) || exit; \
	trap 'scripts/return-to-user $(BUILD) build skel' EXIT; trap 'exit 130' INT TERM; \
	$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(2)

NEEDS_build = gcc=$(firstword $(CC)) clang=$(firstword $(CLANG)) bpftool=$(BPFTOOL) \
	libc6-dev=stdio.h libbpf-dev=bpf/libbpf.h libjson-c-dev=json-c/json.h \
	libpfm4-dev=perfmon/pfmlib.h libdw-dev=elfutils/libdw.h libelf-dev=libelf.h \
	libiberty-dev=libiberty/demangle.h libzydis-dev=Zydis/Zydis.h libmicrohttpd-dev=microhttpd.h
NEEDS_test = libcriterion-dev=criterion/criterion.h
NEEDS_workloads = g++=$(firstword $(CXX)) golang-go=$(GO) rustc=$(RUSTC) lld=ld.lld \
	binutils=$(OBJCOPY)
NEEDS_lint = clang-format=clang-format clang-tidy=clang-tidy shellcheck=shellcheck

$(addprefix $(BUILD)/found/,build test workloads lint): $(BUILD)/found/%:
	$(Q)CC='$(CC) $(CPPFLAGS)' scripts/require $(*:workloads=test) $(NEEDS_$*) && \
		mkdir -p $(@D) && touch $@

$(LIBRARY_OBJECTS) $(CLI_OBJECTS) $(BPF_SOURCES:bpf/%.c=build/bpf/%.o): | $(BUILD)/found/build
