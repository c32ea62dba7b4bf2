# How the tests start ranks: all on this machine, with shared memory between them.
mpirun=${MPI_PATH:+$MPI_PATH/bin/}mpirun
if ! command -v "$mpirun" >/dev/null; then
    echo "skipped: this needs MPI (apt-get install libopenmpi-dev openmpi-bin)"
    exit 77
fi
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 \
    OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none \
    OMPI_MCA_mpi_yield_when_idle=1
# shellcheck disable=SC2034 # it is for the scripts that source this
mpirun=("$mpirun" -host localhost:4 --bind-to none)
