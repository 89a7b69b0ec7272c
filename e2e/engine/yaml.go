package engine

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"initbox/e2e/lab"
)

// Document returns the first document of a kind in a YAML stream. The empty kind is a file of values.
func Document(t *testing.T, stream, kind string) map[string]any {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(stream)); ; {
		var document map[string]any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			t.Fatalf("no %s in:\n%s", kind, stream)
		}
		if lab.Must(t, err); kind == "" || document["kind"] == kind {
			return document
		}
	}
}

// At returns the value at a path such as spec/containers/0/name, or nil.
func At(value any, path string) any {
	for step := range strings.SplitSeq(path, "/") {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(items) {
			value = items[i]
		} else {
			value = fields[step]
		}
	}
	return value
}
