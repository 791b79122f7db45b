# The worker keeps the Go toolchain, since it runs a commit's tests and builds its images.
FROM golang:1.26.8-bookworm AS base

FROM base AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build

FROM base
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap
COPY --from=docker:28.5.2-cli /usr/local/bin/docker /usr/local/bin/
COPY --from=docker:28.5.2-cli /usr/local/libexec/docker/cli-plugins/docker-buildx /usr/local/libexec/docker/cli-plugins/
COPY --from=build /src/bin/shakedown /usr/local/bin/
CMD ["shakedown", "worker"]
