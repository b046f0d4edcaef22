# docs/guide/production.md shows how to build and run this image.

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev && rm -rf /var/lib/apt/lists/*
WORKDIR /freshet
COPY . .
# The caches spare later builds RocksDB and the other dependencies.
RUN --mount=type=cache,target=/root/.cache/freshet \
    --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/freshet/target \
    ROCKSDB_PREBUILT=no make build && install -s target/release/freshet /usr/local/bin/

FROM debian:bookworm-slim
RUN useradd --system --uid 4566 freshet && install -d -o freshet -m 700 /var/lib/freshet
COPY --from=build /usr/local/bin/freshet /usr/local/bin/
USER freshet
# These addresses are not loopback, so the first start needs FRESHET_ROOT_PASSWORD.
ENV FRESHET_DATA_DIR=/var/lib/freshet FRESHET_LISTEN=0.0.0.0:4566 FRESHET_HTTP=0.0.0.0:4567
VOLUME /var/lib/freshet
EXPOSE 4566 4567
ENTRYPOINT ["freshet"]
CMD ["serve"]
