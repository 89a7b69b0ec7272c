# For the argo-cd chart: runs repo-server under initbox, from the stock image. See docs/install.md.
#
# Helm replaces lists, so do not give it this file beside your own: you would lose your repoServer.env,
# initContainers, volumes and volumeMounts. Add the file to your values with ../merge.yq.
repoServer:
  env:
    # Serve /metrics, which shows a leak long before a check fails. The chart's NetworkPolicy keeps
    # Prometheus from this port until you apply ./network-policy.yaml.
    - {name: INITBOX_LISTEN, value: ":18100"}
  initContainers:
    - name: initbox
      image: initbox # Replace this with the name under which you pushed the image.
      args: [install, /var/run/initbox]
      volumeMounts:
        - {name: initbox, mountPath: /var/run/initbox}
      # A ResourceQuota refuses a container without resources. If a LimitRange or the pod's own
      # resources refuse these amounts, use the same amounts as the main container.
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: 100m, memory: 128Mi}
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      # A PodMonitor needs the port declared, and the chart's values allow that only on this container.
      ports:
        - {name: initbox, containerPort: 18100}
  volumes:
    # The binary has its own volume. In var-files a plugin could replace it, and repo-server would run that.
    - {name: initbox, emptyDir: {}}
  volumeMounts:
    # Replace tini, which is the image's ENTRYPOINT.
    - {name: initbox, subPath: initbox, mountPath: /usr/bin/tini, readOnly: true}
    # Put initbox in PATH, for "kubectl exec", probes and scripts.
    - {name: initbox, subPath: initbox, mountPath: /usr/local/bin/initbox, readOnly: true}
