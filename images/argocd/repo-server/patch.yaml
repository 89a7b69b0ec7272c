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
