apiVersion: apps/v1
kind: Deployment
metadata:
  name: kargo-controller
spec:
  template:
    spec:
      containers:
        - name: controller
          env:
            # Kargo sets git no time limit, so four remotes that hang stop every Warehouse. This ends such a git.
            # Keep it above your slowest clone.
            - {name: INITBOX_MAX_AGE, value: "git:10m"}
            - {name: INITBOX_WATCH, value: 10s}
            # Step 1: "off" only warns. Step 2: "3" restarts the container after three failed checks in a row.
            - {name: INITBOX_WATCH_FAILURES, value: "off"}
            # Younger processes are work, not a leak. Keep it above git's limit.
            - {name: INITBOX_MIN_AGE, value: 15m}
            # On SIGTERM the controller signals git at once, and waits up to 10 s for it. This leaves it room.
            - {name: INITBOX_GRACE, value: 40s}
            # kubelet sets no PID limit by default, so without this a leak of live processes fills the node.
            - {name: INITBOX_MAX_PIDS, value: "2000"}
            # /metrics, which shows a leak long before a check fails.
            - {name: INITBOX_LISTEN, value: ":18100"}
          ports:
            - {name: initbox, containerPort: 18100}
          volumeMounts:
            # Over the image's tini, which the chart's command names.
            - {name: initbox, subPath: initbox, mountPath: /sbin/tini, readOnly: true}
            # For "kubectl exec", probes and scripts.
            - {name: initbox, subPath: initbox, mountPath: /usr/local/bin/initbox, readOnly: true}
          # The restricted Pod Security level asks for these, and the chart sets none.
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: initbox
          image: initbox # Map it to yours with the images field of your kustomization.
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
      volumes:
        - {name: initbox, emptyDir: {}}
