// Standin takes the place of Argo CD's and Kargo's binaries in the scenarios. It picks its role by
// its name, and treats processes as the real programs were seen to do. "make test-real" runs the
// same scenarios on those, and so shows when it no longer does.
package main

import (
	"log"
	"os"
	"path/filepath"
)

func main() {
	switch role := filepath.Base(os.Args[0]); role {
	case "argocd-repo-server":
		runRepoServer()
	case "argocd-cmp-server":
		runPluginServer()
	case "argocd-application-controller":
		runApplicationController()
	case "kargo":
		runKargo()
	default:
		log.Fatalf("no role is called %s", role)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
