# What cmocka prints for a case that calls skip(). It fails the test: skip.h has the way to skip.
set(skipped_case "\\[  SKIPPED \\]")

# Tests of lessons and kernels go through the program, so they build what a learner's run builds.
function(add_program_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set(home "${CMAKE_CURRENT_BINARY_DIR}/home")
  set(environment "WARPWISE=$<TARGET_FILE:cli>" "XDG_CACHE_HOME=${home}/cache"
      "XDG_STATE_HOME=${home}/state" "XDG_CONFIG_HOME=${home}/config"
      # The programs never free their text, so leaks are looked for only in the unit tests.
      ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
                       FAIL_REGULAR_EXPRESSION "${skipped_case}" ENVIRONMENT "${environment}")
endfunction()

file(GLOB lessons CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/lessons/*/*/lesson.yaml")
foreach(lesson ${lessons})
  string(REGEX REPLACE ".*/[0-9]+-([^/]+)/lesson.yaml" "\\1" slug "${lesson}")
  add_program_test(lesson/${slug} cli run ${slug} --set sweep=[])
  # On a GPU each takes much of the card's memory.
  set_tests_properties(lesson/${slug} PROPERTIES RESOURCE_LOCK card)
  get_filename_component(folder "${lesson}" DIRECTORY)
  if(EXISTS "${folder}/exercise.cu")
    add_program_test(exercise/${slug} tests/exercises/check ${slug})
  endif()
endforeach()

add_program_test(manual/smallest-lesson cli run tests/lessons/smallest)
add_program_test(bench/calls cli run ./bench/calls --set large=0)

file(GLOB scripts CONFIGURE_DEPENDS cli/*.sh)
foreach(script ${scripts})
  get_filename_component(name "${script}" NAME_WE)
  add_program_test(cli/${name} "${script}")
endforeach()

file(GLOB programs CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" programs/*/*.cu)
foreach(program ${programs})
  string(REGEX REPLACE "\\.cu$" "" name "${program}")
  add_program_test(${name} tests/programs/check tests/${program})
  add_program_test(${name}/debug tests/programs/check tests/${program} --debug)
endforeach()

add_program_test(architecture tests/architecture)

add_subdirectory(unit)

add_executable(example kernels/example.c)
target_link_libraries(example PRIVATE warpwise host_flags)
add_program_test(kernel/shared-library cli exec -- $<TARGET_FILE:example>)
set_tests_properties(kernel/shared-library PROPERTIES PASS_REGULAR_EXPRESSION "the sum is 10\n"
                     FAIL_REGULAR_EXPRESSION "error|warning")

file(GLOB operations CONFIGURE_DEPENDS kernels/test_*.c)
foreach(operation ${operations})
  string(REGEX REPLACE ".*/test_(.*)\\.c" "\\1" operation "${operation}")
  add_program_test(kernel/${operation} tests/kernels/run ${operation})
  add_program_test(kernel/${operation}/sm_75 tests/kernels/run ${operation} --sim --arch sm_75)
endforeach()

add_executable(models-example models/example.c)
target_link_libraries(models-example PRIVATE warpwise-models host_flags)
add_program_test(models/shared-library cli exec -- $<TARGET_FILE:models-example>)
set_tests_properties(models/shared-library PROPERTIES PASS_REGULAR_EXPRESSION "0110 is what"
                     FAIL_REGULAR_EXPRESSION "error|warning")

file(GLOB model_tests CONFIGURE_DEPENDS models/test_*.c)
foreach(test ${model_tests})
  string(REGEX REPLACE ".*/test_(.*)\\.c" "\\1" name "${test}")
  add_program_test(models/${name} tests/models/run ${name})
endforeach()

add_program_test(ranks/library tests/ranks/run --devices 2)

file(GLOB oracles CONFIGURE_DEPENDS oracle/test_*.py)
foreach(oracle ${oracles})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" operation "${oracle}")
  add_program_test(oracle/${operation} tests/oracle/run ${operation})
endforeach()

add_program_test(oracle/models cli run tests/oracle/models)
add_program_test(oracle/gpt2 cli run tests/oracle/gpt2)
add_program_test(oracle/gpt2/published cli run tests/oracle/gpt2 --no-check --set published=1
                 --set tokens=8)

add_subdirectory(fidelity)
