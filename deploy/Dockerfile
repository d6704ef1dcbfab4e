# From the root of the repository: docker build -f deploy/Dockerfile -t qwick .

FROM debian:bookworm-slim AS build
WORKDIR /src
COPY scripts scripts
RUN scripts/install-packages build grpc
COPY . .
RUN scripts/build build qwick && strip build/qwick build/qwick-grpc-*.so
# The chat page's libraries are inside the program.
RUN install -D -m 644 LICENSE licences/LICENSE \
 && for p in libjs-marked node-dompurify libjs-highlight.js libjs-katex; do \
      cp /usr/share/doc/$p/copyright licences/LICENSE.$p; done

FROM debian:bookworm-slim
# These are the drivers for a GPU, which compose.dri.yaml names.
ARG GPU_PACKAGES=
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
      ca-certificates curl libcurl4 libedit2 libfmt9 libhwloc15 libpcre2-8-0 libssl3 libutf8proc2 \
      libexif12 libgif7 libjpeg62-turbo libpng16-16 libsodium23 libwebp7 libwebpdemux2 libgrpc++1.51 $GPU_PACKAGES \
 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin qwick \
 && install -d -o qwick -g qwick -m 700 /data
COPY --from=build /src/build/qwick /src/build/qwick-grpc-*.so /usr/local/bin/
COPY --from=build /src/licences /usr/share/doc/qwick

USER 10001:10001
WORKDIR /data
ENV QWICK_HOME=/data
VOLUME /data
EXPOSE 8456
# The first start downloads and converts the model.
HEALTHCHECK --interval=30s --timeout=5s --start-period=30m \
  CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8456/health"]
# It refuses to start without QWICK_API_KEY or --allow-no-key.
ENTRYPOINT ["qwick", "serve", "--host", "0.0.0.0", "--port", "8456"]
