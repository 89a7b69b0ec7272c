# For the kargo chart: runs the controller under initbox, from the stock image. See docs/kargo.md.
#
# Helm replaces lists, and does not merge them. If your values set controller.env, initContainers,
# volumes or volumeMounts, copy these entries into your lists. Given both files, Helm keeps only
# the lists of the later one.
# If your values set global.securityContext, delete controller.securityContext below, which would override it.
controller:
  env:
    # Kargo sets git no time limit, so four remotes that hang stop every Warehouse.
    # initbox ends a git at this age. Keep the age above your slowest clone.
    - {name: INITBOX_MAX_AGE, value: "git:10m"}
    - {name: INITBOX_WATCH, value: 10s}
    # Step 1: "off" only warns. Step 2: "3" restarts the container after three failed checks in a row.
    - {name: INITBOX_WATCH_FAILURES, value: "off"}
    # A process younger than this age counts as work, not as a leak. Keep the age above INITBOX_MAX_AGE.
    - {name: INITBOX_MIN_AGE, value: 15m}
    # On SIGTERM the controller signals git at once, and needs up to 10 s to wait for git's exit.
    - {name: INITBOX_GRACE, value: 40s}
    # kubelet sets no PID limit by default, so without this a leak of live processes fills the node.
    - {name: INITBOX_MAX_PIDS, value: "2000"}
    # Serve /metrics, which shows a leak long before a check fails.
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
    - {name: initbox, emptyDir: {}}
  volumeMounts:
    # Replace the image's tini, which the chart's command names.
    - {name: initbox, subPath: initbox, mountPath: /sbin/tini, readOnly: true}
    # Put initbox in PATH, for "kubectl exec", probes and scripts.
    - {name: initbox, subPath: initbox, mountPath: /usr/local/bin/initbox, readOnly: true}
  # The restricted Pod Security level asks for this security context, and the chart sets none.
  securityContext:
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
