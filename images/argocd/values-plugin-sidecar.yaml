# For the argo-cd chart: a plugin sidecar that runs under initbox, in an image that was not rebuilt
# for it. Replace the images "initbox" and "my-plugin" with yours.
repoServer:
  initContainers:
    - name: install-initbox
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
  extraContainers:
    - name: my-plugin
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
  volumes:
    - {name: my-plugin-config, configMap: {name: my-plugin}}
    - {name: my-plugin-tmp, emptyDir: {}}
extraObjects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: my-plugin
    data:
      plugin.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ConfigManagementPlugin
        metadata:
          name: my-plugin
        spec:
          discover:
            fileName: generate.sh
          generate:
            # Keep the time limit below Argo CD's own, so that the error names what hung.
            command: [/var/run/argocd/initbox, wrap, --timeout=50s, --]
            args: [sh, ./generate.sh]
