# The context is the crate to build. docs/operations.md has the commands, for the sample game and for your own.
# A game that depends on ../stigma/server is given that checkout with --build-context, in place of this empty stage.
FROM scratch AS stigma

FROM rust:1.95.0-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends protobuf-compiler libprotobuf-dev
COPY --from=stigma / /source/stigma
COPY . /source/game
WORKDIR /source/game
ARG PROGRAM=stigma
RUN cargo build --release --locked --features stigma-server/etcd --bin "$PROGRAM" \
    && cp "target/release/$PROGRAM" /source/program

FROM debian:12.12-slim
RUN useradd --uid 10001 --user-group --no-create-home stigma \
    && install --directory --owner stigma --group stigma --mode 700 /var/lib/stigma /run/stigma
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/program /usr/local/bin/stigma
USER 10001:10001
ENV STIGMA_DATA_DIR=/var/lib/stigma \
    STIGMA_LOG_JSON=true \
    STIGMA_LISTEN=0.0.0.0:4433 \
    STIGMA_HTTP=0.0.0.0:8080 \
    STIGMA_PRIVATE_HTTP=0.0.0.0:9100 \
    STIGMA_CLUSTER_LISTEN=0.0.0.0:4434
VOLUME /var/lib/stigma
EXPOSE 4433/udp 4434/udp 8080 9100
ENTRYPOINT ["stigma"]
CMD ["serve"]
