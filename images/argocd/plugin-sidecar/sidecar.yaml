# These append. A strategic merge would put the sidecar before repo-server.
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
    command: [/var/run/argocd/initbox, init, --watch=10s, --, /var/run/argocd/argocd-cmp-server]
    securityContext:
      runAsNonRoot: true
      runAsUser: 999
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
    volumeMounts:
      - {name: var-files, mountPath: /var/run/argocd}
      - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
      - {name: my-plugin-config, mountPath: /home/argocd/cmp-server/config}
      - {name: my-plugin-tmp, mountPath: /tmp}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: my-plugin-config, configMap: {name: my-plugin}}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: my-plugin-tmp, emptyDir: {}}
