# A stand-in with the names and the command of Kargo's controller, and no label.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kargo-controller
spec:
  template:
    spec:
      containers:
        - name: controller
          image: kargo
          command: [/sbin/tini, --, /usr/local/bin/kargo]
          env:
            - {name: GOMAXPROCS, value: "4"}
