# Adds a new plugin sidecar that runs under initbox, in an image that was not rebuilt for it. Put your
# command in plugin.yaml, and map the images "initbox" and "my-plugin" to yours with the images field
# of your kustomization. For a sidecar that you already have, see docs/argocd.md.
#
# The plugin has no discover rule, so it serves only the Applications that name it. Its two containers
# name no resources, so add your own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=argocd-repo-server
    path: sidecar.yaml
# plugin.yaml reaches the sidecar as an annotation of the pod. A ConfigMap would have to be in the pod's namespace,
# which a component cannot know. So the ConfigMap below only reads the file, and is left out of the output.
configMapGenerator:
  - name: my-plugin-file
    files: [plugin.yaml]
    options:
      annotations: {config.kubernetes.io/local-config: "true"}
replacements:
  - source: {kind: ConfigMap, name: my-plugin-file, fieldPath: "data.[plugin.yaml]"}
    targets:
      - select:
          kind: Deployment
          labelSelector: app.kubernetes.io/name=argocd-repo-server
        fieldPaths: [spec.template.metadata.annotations.initbox/my-plugin]
        options: {create: true}
