apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: my-plugin
spec:
  generate:
    # The plugin has no "init" step. That step would use up part of Argo CD's 60 s for a render, and
    # a wrap round it would end any agent that it starts. A timeout of 45 s leaves time for the fetch,
    # so that wrap gives up before Argo CD does, with an error that names what hung.
    command: [/var/run/initbox/initbox, wrap, --timeout=45s, --]
    # Without pipefail, a pipeline whose first program fails is an empty success, and Argo CD prunes.
    # SHELLOPTS passes -e and pipefail on to each bash script below. A script for sh must set its own.
    args: [bash, -eo, pipefail, -c, "export SHELLOPTS; my-plugin init >&2; my-plugin generate"]
