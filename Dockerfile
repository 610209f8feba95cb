FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked

# Alpine has the CA certificates for registries, and the cp that puts trueup into Argo CD's repo-server.
FROM alpine:3.22
COPY --from=build /src/target/release/trueup /usr/local/bin/trueup
USER 65532:65532
ENTRYPOINT ["trueup"]
