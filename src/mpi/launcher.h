/* What a launcher such as mpirun tells a process through its environment. It needs no MPI. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

typedef struct Launch {
    bool is_launched;
    int rank, count; /* 0 and 1 where there is no launcher */
} Launch;

static inline Launch launch_of_this_process(void)
{
    /* Open MPI's, those of MPICH and its relatives, and those of Slurm's srun. Slurm comes last,
     * since mpirun may use it to start one helper on each machine. */
    static const struct {
        const char *rank, *count;
        int least; /* srun is also how a single process is started, with no thought of MPI */
    } NAMES[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", 1},
                 {"PMI_RANK", "PMI_SIZE", 2},
                 {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", 2}};
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
        const char *rank = getenv(NAMES[i].rank);
        const char *count = getenv(NAMES[i].count);
        if (rank && count) {
            Launch launch = {true, (int)strtol(rank, NULL, 10), (int)strtol(count, NULL, 10)};
            return launch.count >= NAMES[i].least ? launch : (Launch){false, 0, 1};
        }
    }
    return (Launch){false, 0, 1};
}
