# These operations append to the pod's lists. A strategic merge would put the sidecar before repo-server.
- op: add
  path: /spec/template/spec/initContainers/-
  value:
    name: install-initbox
    image: initbox
    args: [install, /var/run/argocd]
    securityContext:
      runAsNonRoot: true
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
    volumeMounts:
      - {name: var-files, mountPath: /var/run/argocd}
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: my-plugin
    image: my-plugin
    command: [/var/run/initbox/initbox, init, --, /var/run/argocd/argocd-cmp-server]
    env:
      # When the pod stops, the plugin must stay for the calls that repo-server is still finishing.
      - {name: INITBOX_STOP_DELAY, value: 60s}
      - {name: INITBOX_WATCH, value: 10s}
      # Only warn. While a sidecar restarts, Argo CD renders with the wrong tool, and may prune.
      - {name: INITBOX_WATCH_FAILURES, value: "off"}
      # A process younger than this age counts as work, not as a leak. A render may take 60 s.
      - {name: INITBOX_MIN_AGE, value: 5m}
      # kubelet sets no PID limit by default, so without this nothing warns of a leak of live processes.
      - {name: INITBOX_MAX_PIDS, value: "2000"}
      # Have reports and metrics name the Application that left a process behind.
      - {name: INITBOX_ORIGIN, value: ARGOCD_APP_NAME}
    securityContext:
      runAsNonRoot: true
      runAsUser: 999
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
    volumeMounts:
      - {name: var-files, mountPath: /var/run/argocd}
      # Give initbox the same path as in the other recipes. A separate volume would protect nothing here,
      # since the plugin's server itself comes from var-files.
      - {name: var-files, mountPath: /var/run/initbox, readOnly: true}
      - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
      - {name: my-plugin-config, mountPath: /home/argocd/cmp-server/config}
      - {name: my-plugin-tmp, mountPath: /tmp}
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: my-plugin-config
    downwardAPI:
      items:
        - path: plugin.yaml
          fieldRef: {fieldPath: "metadata.annotations['initbox/my-plugin']"}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: my-plugin-tmp, emptyDir: {}}
