# The compile flags, written once. The program gets them through config.h.

# Every CUDA program: a runtime that the simulator can stand in for, PTX that it can read, and host
# calls that keep their lines.
set(WARPWISE_DEVICE_FLAGS -cudart=shared --no-compress -g -Xcompiler=-fno-optimize-sibling-calls)

# A structure that is set by name leaves its other members zero on purpose.
set(warnings -Wall -Wextra -Wno-missing-field-initializers)
if(WARPWISE_WERROR)
  list(APPEND warnings -Werror)
endif()

# Lessons and the library's kernels, on top of that. The same objects serve a shared library.
list(JOIN warnings "," host_warnings)
set(WARPWISE_COURSE_FLAGS -O2 -Xcompiler=-fPIC "-Xcompiler=${host_warnings}")
if(WARPWISE_WERROR)
  list(APPEND WARPWISE_COURSE_FLAGS -Werror=all-warnings)
endif()

# Their C files, on top of that. Up to version 13, GCC only warns of a call with no declaration, and
# takes its result for an int.
set(WARPWISE_C_FLAG -Werror=implicit-function-declaration)

# A lesson that hipcc builds for AMD's cards.
set(WARPWISE_HIP_FLAGS -std=c++17 -g ${warnings})

function(link_flags_for variable)
  set(flags "")
  foreach(name ${ARGN})
    find_library(${name}_library ${name} REQUIRED)
    # By its path: after -L, another library's folder could supply a different version.
    list(APPEND flags "${${name}_library}")
  endforeach()
  set(${variable} ${flags} PARENT_SCOPE)
endfunction()

# What a lesson links to beside the harness, and what an application links to beside that.
link_flags_for(WARPWISE_HARNESS_LINK yaml jansson)
link_flags_for(WARPWISE_IMAGE_LINK png jpeg)
link_flags_for(WARPWISE_DATA_LINK z pcre2-8)
# glibc has iconv, but in a conda environment GNU libiconv's header hides it.
find_package(Iconv REQUIRED)
if(NOT Iconv_IS_BUILT_IN)
  list(APPEND WARPWISE_DATA_LINK ${Iconv_LIBRARIES})
endif()
# Only tables need libcsv, and conda-forge has none. The compiler must find the header itself, since
# conda's does not look in the system's folders, as CMake does.
include(CheckIncludeFile)
check_include_file(csv.h WARPWISE_HAS_LIBCSV)
if(WARPWISE_HAS_LIBCSV)
  link_flags_for(csv_link csv)
  list(APPEND WARPWISE_DATA_LINK ${csv_link})
endif()
list(APPEND WARPWISE_HARNESS_LINK -lm -Xlinker=-ldl)

add_library(host_flags INTERFACE)
target_compile_definitions(host_flags INTERFACE _GNU_SOURCE)
target_compile_options(host_flags INTERFACE ${warnings} -Wshadow -Wstrict-prototypes
                       ${WARPWISE_C_FLAG})
if(WARPWISE_SANITIZER)
  set(sanitize "-fsanitize=${WARPWISE_SANITIZER}")
  target_compile_options(host_flags INTERFACE ${sanitize} -fno-sanitize-recover=all
                         -fno-omit-frame-pointer)
  target_link_options(host_flags INTERFACE ${sanitize})
  # A program that loads the simulator must bring the sanitizer's runtime itself.
  list(APPEND WARPWISE_DEVICE_FLAGS "-Xcompiler=${sanitize}")
endif()
