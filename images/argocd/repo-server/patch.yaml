apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: argocd-repo-server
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
            # Serve /metrics, which shows a leak long before a check fails.
            - {name: INITBOX_LISTEN, value: ":18100"}
          ports:
            - {name: initbox, containerPort: 18100}
          volumeMounts:
            # Replace tini, which is the image's ENTRYPOINT.
            - {name: initbox, subPath: initbox, mountPath: /usr/bin/tini, readOnly: true}
            # Put initbox in PATH, for "kubectl exec", probes and scripts.
            - {name: initbox, subPath: initbox, mountPath: /usr/local/bin/initbox, readOnly: true}
      initContainers:
        - name: initbox
          image: initbox # Map this name to your image in the images field of your kustomization.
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
      volumes:
        # The binary has its own volume. In var-files a plugin could replace it, and repo-server would run that.
        - {name: initbox, emptyDir: {}}
