# One image for NVIDIA GPUs and for the CPU. docs/install.md explains its arguments and how to run it.

ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/common.sh scripts/packages.txt scripts/
RUN bash -ec 'source scripts/common.sh; install_packages build deb'
COPY . .
ARG CMAKE_OPTIONS=
# To share a ccache with the host, mount it and give its LANG, which is part of every key.
ARG CCACHE_DIR=/var/cache/ccache
ARG LANG
RUN --mount=type=cache,target=/var/cache/ccache \
    cmake -S . -B build -G Ninja -DFOVEA_BUILD_TESTS=OFF ${CMAKE_OPTIONS} \
 && cmake --build build --parallel "$(nproc)" \
 && cpack --config build/CPackConfig.cmake

FROM ${BASE}
# intel-opencl-icd for Intel's GPUs, or mesa-opencl-icd for AMD's.
ARG DRIVER_PACKAGES=
# NVIDIA's container runtime brings the driver's library, but not the file that registers it.
# The cache is open to all, as /tmp is, so that the image runs under any --user.
RUN --mount=type=bind,from=build,source=/src/build/packages,target=/packages \
    apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
      /packages/fovea_*.deb ca-certificates pocl-opencl-icd ${DRIVER_PACKAGES} \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd \
 && groupadd --gid 10001 fovea \
 && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/cache/fovea \
      --shell /usr/sbin/nologin fovea \
 && install -d -o fovea -g fovea -m 1777 /var/cache/fovea
COPY packaging/healthcheck.sh /usr/local/bin/fovea-healthcheck

# GKE mounts NVIDIA's driver in that last folder, and tells the loader nothing of it.
ENV FOVEA_LISTEN=0.0.0.0:50051 \
    FOVEA_METRICS_LISTEN=0.0.0.0:9090 \
    XDG_CACHE_HOME=/var/cache/fovea \
    CUDA_CACHE_PATH=/var/cache/fovea/nvidia \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001:10001
VOLUME /var/cache/fovea
EXPOSE 50051 9090
# The first start builds the kernels, which is slow on a CPU.
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["fovea-healthcheck"]
ENTRYPOINT ["fovea-server"]
