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
            - {name: INITBOX_MAX_AGE, value: "git:10m"} # Keep the age above your slowest clone.
