# The images that `cargo xtask image` makes, for those who build with a container engine:
#
#   docker build -f Containerfile --target lateen -t HUB/lateen:TAG .
#   docker build -f Containerfile --target lateen-envoy -t HUB/lateen-envoy:TAG .

FROM docker.io/library/rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends iproute2 nftables python3-venv
WORKDIR /source
COPY . .
RUN cargo xtask image --unpacked --output /layers

FROM scratch AS system
COPY --from=build /layers/system /
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin
USER 1337:1337
WORKDIR /
ENTRYPOINT ["lateen"]

FROM system AS lateen-envoy
COPY --from=build /layers/envoy /
COPY --from=build /layers/lateen /

FROM system AS lateen
COPY --from=build /layers/lateen /
