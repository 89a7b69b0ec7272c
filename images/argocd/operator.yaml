# For the ArgoCD resource of the Argo CD operator and of OpenShift GitOps: runs repo-server under
# initbox, from the stock image. See docs/install.md.
#
# A merge patch replaces lists, so do not apply this file as one: you would lose your spec.repo.env,
# initContainers, volumes and volumeMounts. Add the file to your resource with ../merge.yq:
#
#   kubectl get argocd NAME -o yaml | yq --from-file merge.yq | kubectl replace -f -
#
# The recipe names no user, so OpenShift may assign one.
spec:
  repo:
    env:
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
        # A PodMonitor needs the port declared, and the ArgoCD resource allows that only on this container.
        ports:
          - {name: initbox, containerPort: 18100}
    volumes:
      # The binary has its own volume. In var-files a plugin could replace it, and repo-server would run that.
      - {name: initbox, emptyDir: {}}
    volumeMounts:
      # Replace tini, which the operator's command looks for in PATH. Red Hat's image has tini at this path.
      # Upstream's image has it in /usr/bin, which comes later in PATH.
      - {name: initbox, subPath: initbox, mountPath: /usr/local/bin/tini, readOnly: true}
      # Put initbox in PATH, for "kubectl exec", probes and scripts.
      - {name: initbox, subPath: initbox, mountPath: /usr/local/bin/initbox, readOnly: true}
