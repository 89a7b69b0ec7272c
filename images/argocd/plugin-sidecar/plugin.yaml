apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: my-plugin
spec:
  generate:
    # There is no init: it would use up part of the same 60 s, and under a wrap of its own it would
    # lose any agent that it starts. 45 s leaves time for the fetch, so that the error names what hung.
    command: [/var/run/initbox/initbox, wrap, --timeout=45s, --]
    # Without pipefail, a pipeline whose first program fails is an empty success, and Argo CD prunes.
    # In an image without bash, use BusyBox's sh. Debian 12's sh has no pipefail.
    args: [bash, -eo, pipefail, -c, "my-plugin init >&2; my-plugin generate"]
