# For the argo-cd chart: runs repo-server under initbox, from the stock image. See docs/argocd.md.
#
# Helm replaces lists, and does not merge them. If your values set repoServer.env, initContainers,
# volumes or volumeMounts, copy these entries into your lists. Given both files, Helm keeps only
# the lists of the later one.
repoServer:
  env:
    # When repo-server kills a git that hangs, git's helper lives on and blocks that repository for good.
    # initbox ends the helper at this age. Keep the age above the time that repo-server gives a command,
    # which is 100 s at most unless you raise ARGOCD_EXEC_TIMEOUT.
    - {name: INITBOX_MAX_ORPHAN_AGE, value: 2m}
    # Spare the server's own gpg-agent, which is an orphan too.
    - {name: INITBOX_KEEP, value: gpg-agent}
    - {name: INITBOX_WATCH, value: 10s}
    # Step 1: "off" only warns. Step 2: "3" restarts the container after three failed checks in a row.
    - {name: INITBOX_WATCH_FAILURES, value: "off"}
    # A process younger than this age counts as work, not as a leak.
    # Keep the age above ARGOCD_EXEC_TIMEOUT plus INITBOX_MAX_ORPHAN_AGE.
    - {name: INITBOX_MIN_AGE, value: 5m}
    # On SIGTERM repo-server finishes the calls in flight, and their callers wait 60 s.
    - {name: INITBOX_GRACE, value: 60s}
    # kubelet sets no PID limit by default, so without this a leak of live processes fills the node.
    - {name: INITBOX_MAX_PIDS, value: "2000"}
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
