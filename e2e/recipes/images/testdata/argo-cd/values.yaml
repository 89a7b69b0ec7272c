nameOverride: argocd
configs:
  cmp: {create: false, plugins: {}}
repoServer:
  image: {repository: argocd, tag: latest}
  containerPorts: {metrics: 8084}
  env: []
  initContainers: []
  extraContainers: []
  volumes: []
  volumeMounts: []
commitServer:
  enabled: false
