version: "2"

run:
  build-tags: [interop, poison, soak]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard:
      # A folder imports only those before it: reactor, wire, handlers, bench, cmd. Tests are exempt.
      rules:
        reactor:
          files: ["${base-path}/reactor/**", "!$test"]
          deny:
            - pkg: github.com/headgate-kafka/headgate/wire
              desc: the reactor knows no Kafka
            - pkg: github.com/twmb/franz-go
              desc: the reactor knows no Kafka
        below-handlers:
          files: ["${base-path}/reactor/**", "${base-path}/wire/**", "!$test"]
          deny:
            - pkg: github.com/headgate-kafka/headgate/handlers
              desc: handlers are built on this package
        below-bench:
          files: ["${base-path}/reactor/**", "${base-path}/wire/**", "${base-path}/handlers/**", "!$test"]
          deny:
            - pkg: github.com/headgate-kafka/headgate/bench
              desc: the benchmarks are built on this package
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck, disableChecksOnConstants, disableChecksOnMethods]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
