# Short names for the usual work. CMake does the building; PRESET chooses its preset.
PRESET ?= release
export WARPWISE_PRESET := $(PRESET)

PAGES := README.md $(wildcard docs/*.md lessons/*/README.md lessons/*/*/README.md)

.PHONY: all test docs book format tidy bench clean

all:
	tools/build all
	ln -sf build/$(PRESET)/compile_commands.json .

test:
	tools/setup cmocka.h=libcmocka-dev pkg-config=pkg-config >/dev/null
	tools/build all
	ctest --preset $(PRESET) --parallel $$(nproc)

docs:
	tools/build rewrite-docs
	build/$(PRESET)/bin/rewrite-docs $(PAGES)

book:
	tools/book

format:
	tools/setup clang-format-22=clang-format-22 >/dev/null
	tools/format

tidy:
	tools/setup clang-tidy-22=clang-tidy-22 clang-22=clang-22 GLFW/glfw3.h=libglfw3-dev >/dev/null
	tools/build course
	tools/tidy build/$(PRESET)
	tools/lint-python

bench:
	bench/simulator
	bench/kernels
	bench/layers
	bench/models
	bench/waiting
	bench/growth

clean:
	rm -rf build/$(PRESET) compile_commands.json
