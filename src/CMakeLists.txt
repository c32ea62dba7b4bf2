function(sources_of variable)
  list(TRANSFORM ARGN APPEND "/*.c")
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

add_library(project_headers INTERFACE)
target_include_directories(project_headers INTERFACE . ../include "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(project_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
configure_file(course/config.h.in config.h.in @ONLY)
file(GENERATE OUTPUT config.h INPUT "${CMAKE_CURRENT_BINARY_DIR}/config.h.in")

# libwarpwise, for programs outside the course.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c kernels/*.cu)
add_library(warpwise SHARED ${kernel_sources})
target_include_directories(warpwise PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(warpwise PRIVATE project_headers PUBLIC CUDA::cudart)
target_compile_options(warpwise PRIVATE "$<$<COMPILE_LANGUAGE:C>:${warnings}>"
                       "$<$<COMPILE_LANGUAGE:CUDA>:--no-compress;-lineinfo;-Xcompiler=${host_warnings}>")
set_target_properties(warpwise PROPERTIES C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# What the harness, the program and the docs tool share.
sources_of(common_sources support course reference)
add_library(common OBJECT ${common_sources} io/draft.c io/plain_text.c io/yaml_tree.c)
target_link_libraries(common PUBLIC host_flags project_headers yaml jansson m Threads::Threads)

# Apart, so that only what handles pictures needs libpng and libjpeg.
file(GLOB image_sources CONFIGURE_DEPENDS io/image*.c)
add_library(image OBJECT ${image_sources})
target_link_libraries(image PUBLIC host_flags project_headers ${WARPWISE_IMAGE_LINK})

# Checkpoints, data sets and tokenizers. Whatever links to this brings kernels/last_error.c.
sources_of(data_sources io)
list(FILTER data_sources EXCLUDE REGEX "/io/(image[^/]*|yaml_tree.c)$")
add_library(data OBJECT ${data_sources})
target_link_libraries(data PUBLIC host_flags project_headers ${WARPWISE_DATA_LINK} jansson m)
if(NOT WARPWISE_HAS_LIBCSV)
  target_compile_definitions(data PRIVATE WITHOUT_LIBCSV)
endif()

# libwarpwise-models: an archive, which the program links to the kernels that it builds, and a shared
# library for programs outside the course.
sources_of(models_sources models models/data models/layers models/architectures)
add_library(models OBJECT ${models_sources} io/yaml_tree.c)
target_link_libraries(models PUBLIC host_flags project_headers yaml ${CMAKE_DL_LIBS})
set_target_properties(models data image PROPERTIES C_VISIBILITY_PRESET hidden)
add_library(models-archive STATIC)
target_link_libraries(models-archive PRIVATE models data image)
set_target_properties(models-archive PROPERTIES OUTPUT_NAME warpwise-models)
add_library(warpwise-models SHARED)
target_link_libraries(warpwise-models PRIVATE models data image PUBLIC warpwise)
target_link_options(warpwise-models PRIVATE LINKER:--no-undefined)
set_target_properties(warpwise-models PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# libwarpwise-mpi, for programs outside the course. The program builds these sources for itself.
find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_library(warpwise-mpi SHARED mpi/join.c mpi/sum_mpi.c models/device.c)
  target_link_libraries(warpwise-mpi PRIVATE host_flags project_headers MPI::MPI_C ${CMAKE_DL_LIBS}
                        PUBLIC warpwise-models)
  target_link_options(warpwise-mpi PRIVATE LINKER:--no-undefined)
  set_target_properties(warpwise-mpi PROPERTIES C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  set(nccl_folders $ENV{NCCL_PATH} "${PROJECT_SOURCE_DIR}/build/extras/nccl"
      "${CUDAToolkit_BIN_DIR}/..")
  find_path(nccl_headers nccl.h HINTS ${nccl_folders} PATH_SUFFIXES include)
  find_library(nccl_library NAMES nccl libnccl.so.2 HINTS ${nccl_folders} PATH_SUFFIXES lib lib64)
  if(nccl_headers AND nccl_library)
    target_sources(warpwise-mpi PRIVATE mpi/sum_nccl.c)
    target_include_directories(warpwise-mpi SYSTEM BEFORE PRIVATE "${nccl_headers}")
    target_link_libraries(warpwise-mpi PRIVATE "${nccl_library}")
  endif()
endif()

sources_of(harness_sources harness)
add_library(harness STATIC ${harness_sources})
target_link_libraries(harness PRIVATE common image)

# What the program links to a model's kernels, to run train, predict and generate.
sources_of(commands_sources commands)
add_library(commands STATIC ${commands_sources} cli/options.c cli/model_options.c)
target_link_libraries(commands PRIVATE common)

sources_of(cli_sources cli)
file(GLOB checkpoint_sources CONFIGURE_DEPENDS io/safetensors*.c kernels/last_error.c)
add_executable(cli ${cli_sources} ${checkpoint_sources} sim/runtime/cards.c)
target_include_directories(cli PRIVATE sim)
target_link_libraries(cli PRIVATE common z ${CMAKE_DL_LIBS})
set_target_properties(cli PROPERTIES OUTPUT_NAME warpwise
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(course cli commands harness models-archive)

sources_of(docs_sources docs)
add_executable(rewrite-docs ${docs_sources})
target_link_libraries(rewrite-docs PRIVATE common)
set_target_properties(rewrite-docs PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
