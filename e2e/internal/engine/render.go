package engine

import (
	"os"
	"path/filepath"
	"testing"

	"initbox/e2e/internal/lab"
)

// Kustomize renders components, given by their path in the project, over one manifest.
func Kustomize(t *testing.T, manifest string, components ...string) string {
	t.Helper()
	return Overlay(t, lab.Read(t, manifest), "", components...)
}

// Overlay is Kustomize for a stream of objects. fields are further lines of the kustomization.
func Overlay(t *testing.T, stream, fields string, components ...string) string {
	t.Helper()
	dir := lab.Dir(t, map[string]string{"base.yaml": stream})
	kustomization := fields + "\nresources: [base.yaml]\ncomponents:\n"
	for _, component := range components {
		relative, err := filepath.Rel(dir, lab.Source(component))
		lab.Must(t, err)
		kustomization += "- " + relative + "\n"
	}
	lab.Must(t, os.WriteFile(dir+"/kustomization.yaml", []byte(kustomization), 0o644))
	return lab.Host(t, lab.Which(t, "kustomize"), "build", dir).MustSucceed().Stdout
}

// Helm renders a chart into the namespace of its own name, with flags of "helm template".
func Helm(t *testing.T, chart string, flags ...string) string {
	t.Helper()
	args := []string{lab.Which(t, "helm"), "template", "prod", chart, "--namespace", filepath.Base(chart)}
	return lab.Host(t, append(args, flags...)...).MustSucceed().Stdout
}

// Values is Helm's flag for a file of the project.
func Values(path string) string { return "--values=" + lab.Source(path) }
