/* Where Warpwise's own files and the CUDA toolkit are. A program in a checkout has them where CMake
 * found them. An installed one finds them from its own path, so that its prefix can be moved. */
#pragma once

#include <stdbool.h>

bool is_installed(void);

/* Such as "lessons/extras.yaml", among the sources. With "", their folder and a slash. */
const char *source_path(const char *name);

/* Such as "libharness.a". */
const char *archive_path(const char *name);

/* It does not exist in a build with CUDA 12. */
const char *simulator_folder(void);

/* Where the scripts put what they download. */
const char *download_path(const char *name);

/* Lets a program that lies in `folder`/made find the installation that built it. */
void link_to_installation(const char *folder);

typedef struct Toolkit {
    const char *nvcc, *version, *libraries;
} Toolkit;

/* If an installed program's own toolkit is not on this machine, tools/setup finds or installs one.
 */
const Toolkit *cuda_toolkit(void);
