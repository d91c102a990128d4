# The programs whose functions the tests time. Their flags shape the code, so CFLAGS has no say.

GO ?= go
RUSTC ?= rustc
OBJCOPY ?= objcopy

TIMED := tests/workloads/timed
TIMED_OUT := $(BUILD)/workloads
TIMED_ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
TIMED_FLAGS := $(BASE_FLAGS) -O2 -g -pthread $(if $(filter x86_64,$(TIMED_ARCH)),-fcf-protection)
TIMED_CC = $(CC) $(TIMED_FLAGS) $(CPPFLAGS) $(LDFLAGS)

SUBJECTS := $(addprefix $(TIMED_OUT)/subject,-pie -static -other)
TIMED_C := $(SUBJECTS) $(addprefix $(TIMED_OUT)/,borrower crowd libtoy.so.1 libplugin.so)
TIMED_WORKLOADS := $(TIMED_C) $(addprefix $(TIMED_OUT)/,gopher gopher-stripped)
# These need the machine's own compilers and binutils, so a cross build goes without.
ifeq ($(TIMED_ARCH),$(shell uname -m))
TIMED_WORKLOADS += $(addprefix $(TIMED_OUT)/,thrower crab crab-v0 subject-clang subject-stripped \
	subject-static.debug subject-other.debug)
endif

$(TIMED_WORKLOADS): $(TIMED)/timed.mk | $(BUILD)/found/build $(BUILD)/found/workloads
$(TIMED_C) $(TIMED_OUT)/subject-clang: $(wildcard $(TIMED)/*.h) tests/workloads/actor_base.h

# The tests know the first build id. The other build has fn_other where the first has fn_leaf.
$(TIMED_OUT)/subject-pie: VARIANT := -fPIE -pie
$(TIMED_OUT)/subject-static: VARIANT := -static -Wl,--build-id=0x$(subst x,5ab1ec70,xxxxx)
$(TIMED_OUT)/subject-other: VARIANT := -static -Wl,--build-id -O1 -Dfn_leaf=fn_other

$(SUBJECTS): $(TIMED)/subject.c
	$(call step,CC)$(TIMED_CC) $(VARIANT) $< -o $@

$(TIMED_OUT)/subject-clang: $(TIMED)/subject.c
	$(call step,CC)$(CLANG) $(TIMED_FLAGS) -Wno-unknown-warning-option -fuse-ld=lld $< -o $@

$(TIMED_OUT)/%.debug: $(TIMED_OUT)/%
	$(call step,COPY)$(OBJCOPY) --only-keep-debug $< $@

$(TIMED_OUT)/subject-stripped: $(TIMED_OUT)/subject-static $(TIMED_OUT)/subject-static.debug
	$(call step,STRIP)$(OBJCOPY) --strip-all --add-gnu-debuglink=$<.debug $< $@

$(TIMED_OUT)/libtoy.so.1: $(TIMED)/toy.c $(TIMED)/toy.map
	$(call step,CC)$(TIMED_CC) -shared -fPIC -Wl,-soname,$(@F),--version-script=$(TIMED)/toy.map \
		$< -o $@

$(TIMED_OUT)/libplugin.so: $(TIMED)/plugin.c
	$(call step,CC)$(TIMED_CC) -shared -fPIC $< -o $@

$(TIMED_OUT)/borrower: $(TIMED)/borrower.c $(TIMED_OUT)/libtoy.so.1
	$(call step,CC)$(TIMED_CC) $< $(TIMED_OUT)/libtoy.so.1 -Wl,-z,now,-rpath,'$$ORIGIN' -ldl -o $@

$(TIMED_OUT)/crowd: $(TIMED)/crowd.c
	$(call step,CC)$(TIMED_CC) $< -o $@

$(TIMED_OUT)/thrower: $(TIMED)/thrower.cc
	$(call step,CXX)$(CXX) -Wall -Wextra $(WERROR) -O2 -g $< -o $@

$(TIMED_OUT)/crab-v0: VARIANT := -C symbol-mangling-version=v0
$(TIMED_OUT)/crab $(TIMED_OUT)/crab-v0: $(TIMED)/crab.rs
	$(call step,RUST)MAKEFLAGS= $(RUSTC) --edition 2021 -O -C strip=debuginfo $(VARIANT) $< -o $@

# The second waits for the first, which fills the cache with the standard library.
$(TIMED_OUT)/gopher-stripped: private VARIANT := -ldflags '-s -w'
$(TIMED_OUT)/gopher-stripped: | $(TIMED_OUT)/gopher
$(TIMED_OUT)/gopher $(TIMED_OUT)/gopher-stripped: $(TIMED)/gopher.go
	$(call step,GO)GOARCH=$(if $(filter aarch64,$(TIMED_ARCH)),arm64,amd64) GO111MODULE=off \
		CGO_ENABLED=0 GOCACHE=$(abspath $(BUILD))/go-cache $(GO) build $(VARIANT) -o $@ $<
