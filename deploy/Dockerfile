# From the top of the repository: docker build -f deploy/Dockerfile -t tallix .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
COPY benches benches
COPY crates crates
COPY proto proto
COPY tests tests
RUN cargo build --release --locked -p tallix

FROM debian:bookworm-slim
RUN useradd --system --user-group --uid 10001 tallix && install -d -o tallix -g tallix -m 700 /var/lib/tallix
COPY --from=build /source/target/release/tallix /usr/local/bin/tallix
USER 10001
WORKDIR /var/lib/tallix
EXPOSE 7400 9400
ENTRYPOINT ["tallix"]
CMD ["party", "--config", "/etc/tallix/tallix.toml"]
