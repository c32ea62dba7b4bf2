# What `cmake --install` and CPack put where. src/course/places.c relies on the two fixed folders.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(shared_folder share/warpwise)
set(private_folder lib/warpwise)

# The program, and all that it builds lessons and models from.
install(TARGETS cli RUNTIME DESTINATION bin)
install(TARGETS harness models-archive commands ARCHIVE DESTINATION ${private_folder})
if(TARGET simulator)
  install(DIRECTORY "${WARPWISE_SIM_DIR}" DESTINATION ${private_folder})
endif()
install(DIRECTORY ../lessons ../src ../include ../docs ../bench DESTINATION ${shared_folder}
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(PROGRAMS ../tools/setup ../tools/install-extra DESTINATION ${shared_folder}/tools)
install(FILES ../tools/places.bash DESTINATION ${shared_folder}/tools)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION ${shared_folder})

# The libraries.
set(libraries warpwise warpwise-models)
if(TARGET warpwise-mpi)
  list(APPEND libraries warpwise-mpi)
endif()
set_target_properties(${libraries} PROPERTIES INSTALL_RPATH "$ORIGIN;${CUDAToolkit_LIBRARY_DIR}"
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(TARGETS ${libraries} EXPORT warpwise INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ../include/warpwise TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/warpwise)
install(EXPORT warpwise NAMESPACE warpwise:: FILE warpwise-targets.cmake
        DESTINATION ${package_folder})
configure_file(warpwise-config.cmake.in warpwise-config.cmake @ONLY)
write_basic_package_version_file(warpwise-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/warpwise-config.cmake"
        "${CMAKE_CURRENT_BINARY_DIR}/warpwise-config-version.cmake" DESTINATION ${package_folder})

# Each names its prefix from its own folder, so that the installation can be moved.
file(RELATIVE_PATH up_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
list(GET CUDAToolkit_INCLUDE_DIRS 0 toolkit_headers)
cmake_path(GET toolkit_headers PARENT_PATH toolkit_folder)
foreach(name warpwise warpwise-models)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.pc"
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# The man page quotes --help, and the completions read it, so that neither can drift.
add_custom_command(OUTPUT warpwise.1 DEPENDS cli man-page warpwise.1.in
                   COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/man-page" "$<TARGET_FILE:cli>" warpwise.1
                   VERBATIM)
add_custom_target(man-page ALL DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/warpwise.1")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/warpwise.1" DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME warpwise)
# Under /usr, Debian's zsh looks only in the second.
foreach(folder site-functions vendor-completions)
  install(FILES completion.zsh DESTINATION share/zsh/${folder} RENAME _warpwise)
endforeach()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Warpwise developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "CUDA course in C, with a simulator and a training library")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Each lesson is a ladder of kernels that is checked and measured. With no GPU
it runs on a simulator, which names mistakes by line.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# The program compiles and links on the user's machine, so it needs the -dev packages there.
set(needs "g++" libc6-dev zlib1g-dev libyaml-dev libjansson-dev libdw-dev libpng-dev libjpeg-dev
    libcsv-dev libpcre2-dev)
list(JOIN needs ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS python3-pip)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libopenmpi-dev, libglfw3-dev")
include(CPack)
