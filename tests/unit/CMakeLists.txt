function(add_unit_test name)
  add_executable(test_${name} test_${name}.c)
  target_include_directories(test_${name} PRIVATE ..)
  target_link_libraries(test_${name} PRIVATE ${ARGN} cmocka)
  add_test(NAME unit/${name} COMMAND test_${name})
  set_tests_properties(unit/${name} PROPERTIES SKIP_RETURN_CODE 77
                       FAIL_REGULAR_EXPRESSION "${skipped_case}")
endfunction()

add_unit_test(yaml common)
foreach(name image killed_write)
  add_unit_test(${name} image)
  target_sources(test_${name} PRIVATE pictures.c "${PROJECT_SOURCE_DIR}/src/io/draft.c")
endforeach()
# Reading needs no device, so these take only that part of libwarpwise-models.
file(GLOB data_set_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/models/data/*.c")
add_library(data_sets OBJECT ${data_set_sources} "${PROJECT_SOURCE_DIR}/src/kernels/last_error.c")
target_link_libraries(data_sets PRIVATE host_flags project_headers)
foreach(name safetensors tokenizer tables dataset)
  add_unit_test(${name} data_sets data image)
endforeach()
add_unit_test(log common)
add_unit_test(settings common)
# A bad value ends the program, and the test steps in there.
target_link_options(test_settings PRIVATE LINKER:--wrap=exit)
add_unit_test(pages common)
target_sources(test_pages PRIVATE ../../src/docs/page.c ../../src/docs/quote.c
               ../../src/docs/regions.c)
# They use the programs' helpers, which never free their text.
set_tests_properties(unit/log unit/settings unit/pages
                     PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

if(TARGET simulator_core)
  add_unit_test(formats simulator_core)
  add_unit_test(ptx simulator_core)
  add_unit_test(compiler_output simulator_core project_headers)

  set(sample "${PROJECT_SOURCE_DIR}/tests/programs/correct/calls-and-heap.cu")
  add_custom_command(
    OUTPUT optimised.ptx debug.ptx
    COMMAND "${CMAKE_CUDA_COMPILER}" -ptx -arch=sm_90 -lineinfo "${sample}" -o optimised.ptx
    COMMAND "${CMAKE_CUDA_COMPILER}" -ptx -arch=sm_90 -G "${sample}" -o debug.ptx
    DEPENDS "${sample}" VERBATIM)
  target_sources(test_ptx PRIVATE optimised.ptx debug.ptx)
  set_tests_properties(unit/ptx PROPERTIES ENVIRONMENT "SAMPLES=${CMAKE_CURRENT_BINARY_DIR}")
endif()
