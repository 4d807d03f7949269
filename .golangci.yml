version: "2"

run:
  allow-serial-runners: true
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - funlen
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    funlen:
      lines: 70
      statements: -1
    nolintlint:
      require-explanation: true
      require-specific: true
    # Data flows one way: see docs/architecture.md.
    depguard:
      rules:
        light:
          files: ["**/internal/**", "**/cmd/**", "**/api/**", "!$test"]
          deny:
            - {pkg: "k8s.io/client-go/kubernetes", desc: "it links every API group; use internal/kube"}
            - {pkg: "sigs.k8s.io/controller-runtime", desc: "it links every API group; use internal/kube"}
            - {pkg: "cistern.dev/cistern/test", desc: the product knows no test}
        wiring:
          files: ["**/internal/**", "!**/internal/reference/**", "!$test"]
          deny:
            - {pkg: "cistern.dev/cistern/internal/cli", desc: it wires the others together}
        foundation:
          files: ["**/internal/kube/**", "**/internal/shard/**", "**/internal/plan/**", "**/internal/access/**", "**/internal/secret/**", "**/internal/wake/**", "!$test"]
          deny:
            - {pkg: "cistern.dev/cistern/api", desc: the rest is built on this}
            - {pkg: "cistern.dev/cistern/internal/frontend", desc: the rest is built on this}
            - {pkg: "cistern.dev/cistern/internal/render", desc: the rest is built on this}
            - {pkg: "cistern.dev/cistern/internal/fetch", desc: the rest is built on this}
            - {pkg: "cistern.dev/cistern/internal/sink", desc: the rest is built on this}
            - {pkg: "cistern.dev/cistern/internal/engine", desc: the rest is built on this}
        fetch:
          files: ["**/internal/fetch/**", "**/internal/access/**", "!$test"]
          deny:
            - {pkg: "cistern.dev/cistern/internal/kube", desc: it knows stores and no cluster}
            - {pkg: "cistern.dev/cistern/internal/frontend", desc: it knows stores and no cluster}
            - {pkg: "cistern.dev/cistern/internal/sink", desc: it knows stores and no cluster}
        engine:
          files: ["**/internal/engine/**", "**/internal/fetch/**", "**/internal/access/**", "**/internal/sink/**", "**/internal/hub/**", "!$test"]
          deny:
            - {pkg: "cistern.dev/cistern/api", desc: the loop knows no kind}
            - {pkg: "cistern.dev/cistern/internal/frontend/", desc: the loop knows no kind}
            - {pkg: "cistern.dev/cistern/internal/sealing", desc: the loop knows no kind}
            - {pkg: "cistern.dev/cistern/internal/store/", desc: the loop knows no backend}
        sinks:
          files: ["**/internal/sink/**", "**/internal/agent/**", "**/internal/wire/**", "!$test"]
          deny:
            - {pkg: "cistern.dev/cistern/internal/engine", desc: a sink is given its files}
            - {pkg: "cistern.dev/cistern/internal/fetch", desc: a sink is given its files}
            - {pkg: "cistern.dev/cistern/internal/hub", desc: a sink is given its files}
        pure:
          files: ["**/internal/frontend/**", "**/internal/render/**", "**/internal/plan/**", "!$test"]
          deny:
            - {pkg: "k8s.io/client-go/rest", desc: this code is pure}
            - {pkg: "cistern.dev/cistern/internal/kube", desc: this code is pure}
            - {pkg: "cistern.dev/cistern/internal/fetch", desc: this code is pure}
            - {pkg: "cistern.dev/cistern/internal/engine", desc: this code is pure}
            - {pkg: "cistern.dev/cistern/internal/sink", desc: this code is pure}
            - {pkg: "cistern.dev/cistern/internal/hub", desc: this code is pure}
        backends:
          files: ["**/internal/store/**", "!$test"]
          deny:
            - {pkg: "cistern.dev/cistern/api", desc: a backend only reads}
            - {pkg: "cistern.dev/cistern/internal/plan", desc: a backend only reads}
            - {pkg: "cistern.dev/cistern/internal/kube", desc: a backend only reads}
            - {pkg: "cistern.dev/cistern/internal/fetch", desc: a backend only reads}
            - {pkg: "cistern.dev/cistern/internal/frontend", desc: a backend only reads}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [funlen]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cistern.dev/cistern]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
