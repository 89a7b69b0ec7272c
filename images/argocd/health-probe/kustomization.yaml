# Gives repo-server a liveness probe that checks zombies and PIDs, and still makes the HTTP check
# that it displaces. The container must run the image built from ../Dockerfile.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=argocd-repo-server
    patch: |
      # By position, since Argo CD's manifests and its chart name the container differently.
      - op: add
        path: /spec/template/spec/containers/0/livenessProbe
        value:
          exec:
            command:
              - /usr/local/bin/initbox
              - health
              - --http=http://localhost:8084/healthz?full=true
              - --http-timeout=4s
          initialDelaySeconds: 30
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 3
