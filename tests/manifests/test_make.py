import re

import pytest

from tests.support.manifests import (
    compute_dependents,
    get_edges,
    invert_dependencies,
    run_tool,
    scan_declaration,
    scan_errors,
)

MAKEFILE = r"""
include config.mk $(wildcard rules/*.mk)
-include missing.d
.PHONY: all test lint release docs ci
.DEFAULT_GOAL := all
APPS = api worker   # a comment: with a colon
APPS += cli
OUT ?= out
OUT ?= elsewhere
override MODE := fast
MODE := slow
SOURCES := $(sort $(wildcard src/*.c))
OBJECTS = $(SOURCES:src/%.c=$(OUT)/%.o)
export TOOL = lint

all: $(addprefix build-,$(APPS)) \
     ./docs | $(OUT) ; @true
$(OUT) docs:
	@echo not: a rule
ifeq ($(MODE),fast)
	@true
endif

define app
build-$(1): $$(OBJECTS) $(if $(filter cli,$(1)),docs,$(2))
	@true
ifneq ($(1),api)
test: build-$(1)
endif
endef
$(foreach name,$(APPS),$(eval $(call app,$(name),generated.h)))

$(OUT)/%.o: src/%.c common.h | $(OUT)
	@true
%.h: %.def
	@true
%: common-% ;
common-style: docs
.y.c:
	@true
parser: grammar.c
$(APPS:%=image-%): image-%: build-% ${TOOL}
	@true
release: VERSION = 1:2
release: export CHANNEL := stable
release:: $(patsubst %,image-%,$(filter-out cli,$(APPS)))
	@true
release:: test
	@true
left right &: $(notdir $(basename src/parser.tab))
	@true

ifeq "$(MODE)" "slow"
ci: never
else ifdef FROM_CONFIG
  ifneq (,$(findstring work,$(APPS)))
ci: release $(word 2,x left y) $(or $(NOTHING),right)
  else
ci: never
  endif
else
ci: never
endif
ifeq ($(origin CC),default)
lint: .tools style
endif
.tools: src/*.c
	@true

.SECONDEXPANSION:
NEEDS_smoke = ci
smoke: $$(NEEDS_$$@) $$(subst smoke,extra,$$@)
"""
PROJECT = {
    "Makefile": MAKEFILE,
    "config.mk": "FROM_CONFIG = yes\n",
    "rules/extra.mk": "HERE := $(dir $(lastword $(MAKEFILE_LIST)))\nextra: $(HERE)extra.mk all\n",
    **dict.fromkeys(["src/a.c", "src/b.c", "common.h", "generated.def", "grammar.y"], ""),
}


def test_dependents_match_gnu_make(tmp_path):
    def list_considered_targets(goal):
        trace = run_tool(tmp_path, "make", "--dry-run", "--always-make", "--debug=v", goal)
        return set(re.findall(r"Considering target file .(.+)'\.", trace.partition("Updating goal targets")[2]))

    actual = compute_dependents(scan_declaration(tmp_path, PROJECT))
    assert actual == invert_dependencies({name: list_considered_targets(name) for name in actual})


def test_evidence_names_the_included_file(tmp_path):
    actual = get_edges(scan_declaration(tmp_path, PROJECT))
    assert (actual["all > docs"], actual["extra > all"]) == ("Makefile:15", "rules/extra.mk:2")


def test_scan_runs_no_command_and_reads_no_dotenv_or_outside_file(tmp_path):
    (tmp_path / "outside.mk").write_text("leak: outside\n")
    makefile = f"""
        include .env ../outside.mk {tmp_path}/outside.mk
        A != touch {tmp_path}/ran
        all: $(shell touch {tmp_path}/ran) $(file >{tmp_path}/ran,x) $(KEY) $(CURDIR)/bin
    """
    declaration = scan_declaration(tmp_path / "shop", {"Makefile": makefile, ".env": "KEY=correct-horse"})
    assert set(get_edges(declaration)) == {"all > ./bin"}
    assert not (tmp_path / "ran").exists()


def test_nested_makefile_targets_are_qualified_by_directory(tmp_path):
    files = {"Makefile": "all: test", "docs/Makefile": "all: html", "docs/GNUmakefile": "all: pdf"}
    assert set(get_edges(scan_declaration(tmp_path, files))) == {"all > test", "all@docs > pdf@docs"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("all:\n    echo spaces\n", "Makefile:2: expected a rule"),
        ("A = 1\nifdef A\nall: b\n", "Makefile:2: the conditional has no `endif`"),
        ("all: $(A\n", "Makefile:1: a variable reference is never closed"),
        ("A = $(B)\nB = $(A)\nall: $(A)\n", "Makefile:3: variables or includes refer"),
        ("include Makefile\n", "Makefile:1: variables or includes refer"),
        ("A := x\n" + "A := $(A)$(A)\n" * 60, "expand to more than 50,000,000 characters"),
    ],
    ids=range(6),
)
def test_malformed_file_reports_path_and_line(tmp_path, text, message):
    (error,) = scan_errors(tmp_path, {"Makefile": text})
    assert message in error
