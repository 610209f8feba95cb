FROM rust:1.100-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

# A release puts the binaries of its archives in place of this stage, with --build-context.
FROM scratch AS binaries
ARG TARGETARCH
COPY --from=build /src/target/release/trueup /$TARGETARCH/trueup

# Registries need the CA certificates, and remote bases and revisions need Git and SSH.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/*
ARG TARGETARCH
COPY --from=binaries /$TARGETARCH/trueup /usr/local/bin/trueup
USER 65532:65532
ENTRYPOINT ["trueup"]
