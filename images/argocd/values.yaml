# For the argo-cd chart: runs repo-server under initbox, from the stock image. See docs/argocd.md.
#
# Helm replaces lists, and does not merge them. If your values set repoServer.env, initContainers,
# volumes or volumeMounts, copy these entries into your lists: as a second file, one side is lost.
repoServer:
  env:
    # When repo-server kills a git that hangs, git's helper lives on and blocks that repository for good.
    # This ends it. repo-server ends a command after 100 s at most; if you raise ARGOCD_EXEC_TIMEOUT,
    # keep this above it.
    - {name: INITBOX_MAX_ORPHAN_AGE, value: 2m}
    # The server's own gpg-agent is an orphan too.
    - {name: INITBOX_KEEP, value: gpg-agent}
    - {name: INITBOX_WATCH, value: 10s}
    # Step 1: "off" only warns. Step 2: "3" restarts the container after three failed checks in a row.
    - {name: INITBOX_WATCH_FAILURES, value: "off"}
    # Younger processes are work, not a leak. Keep it above ARGOCD_EXEC_TIMEOUT and the orphans' age together.
    - {name: INITBOX_MIN_AGE, value: 5m}
    # On SIGTERM repo-server finishes the calls in flight, and their callers wait 60 s.
    - {name: INITBOX_GRACE, value: 60s}
    # kubelet sets no PID limit by default, so without this a leak of live processes fills the node.
    - {name: INITBOX_MAX_PIDS, value: "2000"}
    # /metrics, which shows a leak long before a check fails. The chart's NetworkPolicy keeps
    # Prometheus from this port until you apply ./network-policy.yaml.
    - {name: INITBOX_LISTEN, value: ":18100"}
  initContainers:
    - name: initbox
      image: initbox # Replace it by the name under which you pushed it.
      args: [install, /var/run/initbox]
      volumeMounts:
        - {name: initbox, mountPath: /var/run/initbox}
      # A ResourceQuota wants these. If a LimitRange or pod-level resources refuse them, use the server's.
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: 100m, memory: 128Mi}
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      # For a PodMonitor. The chart lets values declare a port nowhere else in the pod.
      ports:
        - {name: initbox, containerPort: 18100}
  volumes:
    # Not var-files: plugins can write there, and repo-server runs this binary.
    - {name: initbox, emptyDir: {}}
  volumeMounts:
    # Over the image's ENTRYPOINT.
    - {name: initbox, subPath: initbox, mountPath: /usr/bin/tini, readOnly: true}
    # For "kubectl exec", probes and scripts.
    - {name: initbox, subPath: initbox, mountPath: /usr/local/bin/initbox, readOnly: true}
