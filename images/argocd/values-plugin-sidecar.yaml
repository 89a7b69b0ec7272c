# For the argo-cd chart: adds a new plugin sidecar that runs under initbox, in an image that was not
# rebuilt for it. Put in your command, and replace the images "initbox" and "my-plugin" with yours.
# For a sidecar that you already have, see docs/argocd.md.
#
# Helm replaces lists, so do not give it this file beside your own: you would lose your
# repoServer.initContainers, extraContainers and volumes. Add the file to your values with ../merge.yq.
configs:
  cmp:
    create: true
    plugins:
      my-plugin:
        generate:
          # The plugin has no "init" step. That step would use up part of Argo CD's 60 s for a render, and
          # a wrap round it would end any agent that it starts. A timeout of 45 s leaves time for the fetch,
          # so that wrap gives up before Argo CD does, with an error that names what hung.
          command: [/var/run/initbox/initbox, wrap, --timeout=45s, --]
          # Without pipefail, a pipeline whose first program fails is an empty success, and Argo CD prunes.
          # SHELLOPTS passes -e and pipefail on to each bash script below. A script for sh must set its own.
          args: [bash, -eo, pipefail, -c, "export SHELLOPTS; my-plugin init >&2; my-plugin generate"]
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
  volumes:
    - name: my-plugin-config
      configMap:
        name: argocd-cmp-cm
        items: [{key: my-plugin.yaml, path: plugin.yaml}]
    - {name: my-plugin-tmp, emptyDir: {}}
