# The course with all that it needs. compose.yaml runs it, and docs/installing.md says how.

# Any image of Debian 12 or Ubuntu 24.04 will do: one that has no nvcc gets it from PyPI.
ARG BASE=nvidia/cuda:13.0.2-cudnn-devel-ubuntu24.04

# Compilers and libraries, with no Warpwise. The dev container stops here.
FROM ${BASE} AS tools
ENV PATH=$PATH:/opt/warpwise/toolkit/nvidia/cu13/bin \
    CUTLASS_PATH=/opt/warpwise/extras/cutlass
COPY tools/setup tools/install-extra tools/places.bash /opt/setup/tools/
RUN export XDG_DATA_HOME=/opt PIP_NO_CACHE_DIR=1 \
    && /opt/setup/tools/setup pip3=python3-pip git=git gdb=gdb pkg-config=pkg-config \
        cmocka.h=libcmocka-dev \
    && /opt/setup/tools/install-extra cutlass \
    && rm -rf /var/lib/apt/lists/*

FROM tools AS course
COPY . /warpwise
# Any user may write to the home folder, so that --user can match the owner of /work.
RUN /warpwise/tools/build course && install -d -m 1777 /home/learner /work
ENV PATH=/warpwise/build/release/bin:$PATH \
    HOME=/home/learner
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["warpwise"]
CMD ["list"]
