apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: my-plugin
spec:
  discover:
    fileName: generate.sh
  generate:
    # Keep the time limit below Argo CD's own, so that the error names what hung.
    command: [/var/run/argocd/initbox, wrap, --timeout=50s, --]
    args: [sh, ./generate.sh]
