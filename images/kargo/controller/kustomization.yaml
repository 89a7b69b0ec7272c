# Runs Kargo's controller under initbox, from the stock image. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # Find the Deployment by its labels, since controller.id changes its name.
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=kargo,app.kubernetes.io/component=controller
    path: patch.yaml
  # Find the Deployment by its name too, since nameOverride changes its labels.
  - target: {kind: Deployment, name: "kargo-controller(-.+)?"}
    path: patch.yaml
