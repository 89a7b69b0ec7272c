apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: my-plugin
spec:
  generate:
    # There is no init: it would use up part of the same 60 s, and under a wrap of its own it would
    # lose any agent that it starts. 45 s leaves time for the fetch, so that the error names what hung.
    command: [/var/run/initbox/initbox, wrap, --timeout=45s, --]
    args: [sh, -ec, "my-plugin init >&2; my-plugin generate"]
