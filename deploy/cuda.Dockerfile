# From the root of the repository: docker build -f deploy/cuda.Dockerfile -t qwick-cuda .
# The host's driver must support this major version of CUDA, which is 580 or later. For an older one, add
# --build-arg CUDA_VERSION=12.8.1.
ARG CUDA_VERSION=13.0.1

FROM nvidia/cuda:${CUDA_VERSION}-devel-ubuntu24.04 AS build
WORKDIR /src
COPY scripts scripts
RUN scripts/install-packages build grpc
COPY . .
# With machine code for Blackwell too, no current card waits for the driver to compile the kernels.
ARG CUDAARCHS="80;90a;100;120;90-virtual"
RUN scripts/build build qwick -DQWICK_CUDA_WITHOUT_CARD=ON \
 && test -e build/src/backends/cuda/rows.cu.o \
 && strip build/qwick build/qwick-grpc-*.so \
 && for program in build/qwick build/qwick-grpc-*.so; do scripts/list-runtime-packages $program; done \
  | cut -d ' ' -f 2 | sort -u >packages
# The chat page's libraries are inside the program.
RUN install -D -m 644 LICENSE licences/LICENSE \
 && for p in libjs-marked node-dompurify libjs-highlight.js libjs-katex; do \
      cp /usr/share/doc/$p/copyright licences/LICENSE.$p; done

# CUDA's runtime is inside the program too, and the driver comes from the host.
FROM ubuntu:24.04
COPY --from=build /src/packages /tmp/
RUN apt-get update \
 && xargs apt-get install --yes --no-install-recommends ca-certificates curl </tmp/packages \
 && rm -rf /var/lib/apt/lists/* /tmp/packages
RUN useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin qwick \
 && install -d -o qwick -g qwick -m 700 /data
COPY --from=build /src/build/qwick /src/build/qwick-grpc-*.so /usr/local/bin/
COPY --from=build /src/licences /usr/share/doc/qwick

USER 10001:10001
WORKDIR /data
ENV QWICK_HOME=/data NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Some Kubernetes services mount the driver here.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
VOLUME /data
EXPOSE 8456
# The first start downloads and converts the model.
HEALTHCHECK --interval=30s --timeout=5s --start-period=120m \
  CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8456/health"]
# It refuses to start without QWICK_API_KEY or --allow-no-key. It names no back end, so that the GPU is tested first.
ENTRYPOINT ["qwick", "serve", "--host", "0.0.0.0", "--port", "8456"]
