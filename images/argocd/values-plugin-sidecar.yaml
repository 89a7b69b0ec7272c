# For the argo-cd chart: adds a new plugin sidecar that runs under initbox, in an image that was not
# rebuilt for it. Put in your command, and replace the images "initbox" and "my-plugin" with yours.
# For a sidecar that you already have, see docs/argocd.md.
#
# Helm replaces lists, and does not merge them. If your values, or ./values.yaml, set
# repoServer.initContainers, extraContainers or volumes, copy these entries into those lists.
# Given both files, Helm keeps only the lists of the later one.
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
          # In an image without bash, use BusyBox's sh. Debian 12's sh has no pipefail.
          args: [bash, -eo, pipefail, -c, "my-plugin init >&2; my-plugin generate"]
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
  volumes:
    - name: my-plugin-config
      configMap:
        name: argocd-cmp-cm
        items: [{key: my-plugin.yaml, path: plugin.yaml}]
    - {name: my-plugin-tmp, emptyDir: {}}
