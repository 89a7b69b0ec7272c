package engine

import (
	"testing"

	"initbox/e2e/internal/lab"
)

// StandIn builds an image with the user, the paths and the links of upstream's "argocd" or "kargo",
// and with real git, ssh and tini. The script server takes the place of its one binary.
func StandIn(t *testing.T, upstream, name, server string) {
	t.Helper()
	image := map[string]struct {
		files        map[string]string
		instructions string
	}{
		"argocd": {
			map[string]string{
				"usr/local/bin/argocd-repo-server": "-> /usr/local/bin/argocd",
				"usr/local/bin/entrypoint.sh*":     "#!/bin/sh\necho the old script >&2; exec tini -- \"$@\"",
				"usr/local/bin/uid_entrypoint.sh":  "-> /usr/local/bin/entrypoint.sh",
			},
			"USER 999\n" + `ENTRYPOINT ["/usr/bin/tini", "--"]`,
		},
		"kargo": {
			map[string]string{"sbin": "-> usr/bin"},
			"USER 65532:65532\n" + `ENTRYPOINT ["/sbin/tini", "--"]` + "\n" + `CMD ["/usr/local/bin/kargo"]`,
		},
	}[upstream]
	image.files["usr/local/bin/"+upstream+"*"] = server
	image.files["etc/passwd"] = "root:x:0:0::/:/bin/sh\nargocd:x:999:999::/tmp:/bin/sh\nnonroot:x:65532:65532::/tmp:/bin/sh\n"
	programs := map[string]string{"/usr/bin/actor": lab.Bin + "/actor"}
	for _, program := range []string{"tini", "git", "ssh"} {
		programs["/usr/bin/"+program] = lab.Which(t, program)
	}
	Base(t, name, programs, image.files, "ENV PATH=/usr/local/bin:/usr/bin:/bin\n"+image.instructions)
}
