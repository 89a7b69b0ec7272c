# Turns on the watchdog of Kargo's controller, which has no probe, and ends a git that hangs. The
# container must run the image built from ../Dockerfile; ../controller needs no rebuild.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # By label, since controller.id changes the name.
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=kargo,app.kubernetes.io/component=controller
    path: patch.yaml
  # And by name, since nameOverride changes the label.
  - target: {kind: Deployment, name: "kargo-controller(-.+)?"}
    path: patch.yaml
