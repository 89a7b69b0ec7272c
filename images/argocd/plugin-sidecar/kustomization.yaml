# Adds a plugin sidecar that runs under initbox, in an image that was not rebuilt for it.
# Map the images "initbox" and "my-plugin" to yours with the images field of your kustomization.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: my-plugin
    files: [plugin.yaml]
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=argocd-repo-server
    path: sidecar.yaml
