version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # A deferred close of what was only read has nothing to report.
      exclude-functions: ["(*os.File).Close", golang.org/x/sys/unix.Close]
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments: [{allowed-packages: [initbox/e2e/internal/shorthand]}]
    staticcheck:
      dot-import-whitelist: [initbox/e2e/internal/shorthand]
    errorlint:
      # A system call returns its errno unwrapped, and == is how such code is read.
      comparison: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
