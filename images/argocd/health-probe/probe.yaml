# Turns the HTTP probe into an exec probe, which keeps its port, path, delay, period and threshold.
- op: move
  from: /metadata/annotations/initbox~1port
  path: /spec/template/spec/containers/0/env/0/value
- op: add
  path: /spec/template/spec/containers/0/env/1
  value: {name: PROBE_PATH}
- op: move
  from: /spec/template/spec/containers/0/livenessProbe/httpGet/path
  path: /spec/template/spec/containers/0/env/1/value
- op: remove
  path: /spec/template/spec/containers/0/livenessProbe/httpGet
- op: add
  path: /spec/template/spec/containers/0/livenessProbe/exec
  value:
    command:
      - /usr/local/bin/initbox
      - health
      - --http=http://localhost:$(PROBE_PORT)$(PROBE_PATH)
      - --http-timeout=30s
      # A process younger than this age counts as work, not as a leak. Keep the age well above ARGOCD_EXEC_TIMEOUT.
      - --min-age=5m
# Starting a process in a busy container can take longer than the chart's timeout of 1 s. A patch can
# only replace the existing timeout, and not add to it, so the new timeout is generous.
- op: add
  path: /spec/template/spec/containers/0/livenessProbe/timeoutSeconds
  value: 35
