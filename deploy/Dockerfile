# From the root of a clone: docker build -f deploy/Dockerfile -t headgate .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
# .git comes along, because Go takes the version from it.
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /headgate ./cmd/headgate \
    && mkdir -p /state/headgate

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /headgate /usr/local/bin/headgate
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /state/ /var/lib/
USER 65532:65532
EXPOSE 9092 9644
ENTRYPOINT ["/usr/local/bin/headgate"]
# Flags and not variables: variables would outlive a new command, and win over its --config.
CMD ["serve", "--listeners=PLAINTEXT://:9092", "--data-dir=/var/lib/headgate", "--http-listen=:9644"]
