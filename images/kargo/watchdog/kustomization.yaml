# Turns on the watchdog of Kargo's controller, which has no probe. The container must run the image
# built from ../Dockerfile.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: kargo-controller}
    patch: |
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
                  - {name: INITBOX_WATCH, value: 10s}
