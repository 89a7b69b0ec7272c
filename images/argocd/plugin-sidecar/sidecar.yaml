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
    # The pod is not ready until the plugin answers: before that, Argo CD would render with the wrong tool.
    # A startup probe never runs again once it has passed, and this one has no threshold that a leak could cross.
    startupProbe:
      exec:
        command:
          - /var/run/initbox/initbox
          - health
          - --connect=/home/argocd/cmp-server/plugins/my-plugin.sock # NAME-VERSION.sock, if the plugin has a version.
          - --max-zombies=off
          - --max-orphans=off
          - --max-pids=off
          - --max-pid-percent=off
          - --min-free-pids=off
      periodSeconds: 2
      timeoutSeconds: 10
      failureThreshold: 100000 # So the probe never restarts the sidecar.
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
