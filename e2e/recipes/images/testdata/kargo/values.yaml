nameOverride: kargo
image: {repository: kargo, tag: latest}
controller:
  id: ""
  env: []
  initContainers: []
  volumes: []
  volumeMounts: []
  securityContext: {}
