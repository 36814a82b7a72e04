version: "2"

run:
  timeout: 15m
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    generated: strict
    presets:
      - std-error-handling
  settings:
    staticcheck:
      # Errors are read by people: some begin with a proper name or run to two sentences.
      checks: [all, -ST1005, -QF1001, -QF1008]
    depguard:
      # Imports point one way. Tests may reach further, to run the real thing.
      rules:
        proto:
          files: ["**/proto/**", "!$test"]
          list-mode: lax
          allow: [github.com/bobbin/bobbin/proto]
          deny: &ours
            - pkg: github.com/bobbin/bobbin
              desc: imports point one way; see docs/architecture.md
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          allow: [github.com/bobbin/bobbin/proto, github.com/bobbin/bobbin/internal]
          deny: *ours
        rm:
          files: ["${base-path}/rm/**", "!$test"]
          list-mode: lax
          allow: [github.com/bobbin/bobbin/proto, github.com/bobbin/bobbin/internal, github.com/bobbin/bobbin/rm]
          deny: *ours
        nodeagent:
          files: ["${base-path}/nodeagent/**", "!$test"]
          list-mode: lax
          allow: [github.com/bobbin/bobbin/proto, github.com/bobbin/bobbin/internal, github.com/bobbin/bobbin/nodeagent]
          deny: *ours
        shuffleservice:
          files: ["${base-path}/shuffleservice/**", "!$test"]
          list-mode: lax
          allow: [github.com/bobbin/bobbin/proto, github.com/bobbin/bobbin/internal, github.com/bobbin/bobbin/shuffleservice]
          deny: *ours
        client:
          files: ["${base-path}/client/**", "!$test"]
          list-mode: lax
          allow: [github.com/bobbin/bobbin/proto, github.com/bobbin/bobbin/internal, github.com/bobbin/bobbin/client]
          deny: *ours
        appmaster:
          files: ["${base-path}/appmaster/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bobbin/bobbin/proto
            - github.com/bobbin/bobbin/internal
            - github.com/bobbin/bobbin/client
            - github.com/bobbin/bobbin/shuffleservice/blocks
            - github.com/bobbin/bobbin/appmaster
          deny: *ours
        only-the-command-line-runs-spark:
          files: ["${base-path}/rm/**", "${base-path}/nodeagent/**", "${base-path}/shuffleservice/**", "${base-path}/client/**", "${base-path}/appmaster/**", "!$test"]
          list-mode: lax
          allow: [github.com/bobbin/bobbin/internal/spark/sparklog]
          deny:
            - { pkg: github.com/bobbin/bobbin/internal/spark/, desc: daemons and jobs link none of Spark's client }
        tasks-not-dataframes:
          files: ["${base-path}/appmaster/internal/dag/**", "${base-path}/appmaster/internal/driver/**", "${base-path}/appmaster/internal/executor/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/bobbin/bobbin/appmaster/frame
              desc: the runtime knows tasks, not DataFrames
            - pkg: github.com/bobbin/bobbin/appmaster/internal/engine
              desc: the runtime knows tasks, not DataFrames
            - pkg: github.com/bobbin/bobbin/appmaster/engine
              desc: the runtime knows tasks, not DataFrames
        deciders-are-pure:
          files: ["${base-path}/rm/scheduler/**", "${base-path}/rm/cluster/**", "${base-path}/rm/records/**", "${base-path}/appmaster/internal/dag/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: os, desc: deciders do no I/O }
            - { pkg: net, desc: deciders do no I/O }
            - { pkg: sync, desc: deciders have one owner and no locks }
            - { pkg: context, desc: deciders never wait }
