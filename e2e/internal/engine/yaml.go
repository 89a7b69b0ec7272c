package engine

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"initbox/e2e/internal/lab"
)

// Object is a YAML or JSON object.
type Object = map[string]any

// Documents returns the objects of a YAML stream.
func Documents(t *testing.T, stream string) (documents []Object) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(stream)); ; {
		var document Object
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents
		}
		if lab.Must(t, err); document != nil {
			documents = append(documents, document)
		}
	}
}

// Document returns the first document of a kind in a YAML stream. The empty kind is a file of values.
func Document(t *testing.T, stream, kind string) Object {
	t.Helper()
	for _, document := range Documents(t, stream) {
		if kind == "" || document["kind"] == kind {
			return document
		}
	}
	t.Fatalf("no %s in:\n%s", kind, stream)
	return nil
}

// At returns the value at a path such as spec/containers/0/name, or nil. In a list, a step that is
// no number picks the item of that name.
func At(value any, path string) any {
	for step := range strings.SplitSeq(path, "/") {
		fields, _ := value.(Object)
		items, _ := value.([]any)
		value = fields[step]
		for i, item := range items {
			if step == strconv.Itoa(i) || step == At(item, "name") {
				value = item
			}
		}
	}
	return value
}

// Items returns the list at a path.
func Items(value any, path string) []any {
	items, _ := At(value, path).([]any)
	return items
}

// Words returns the list at a path, as texts.
func Words(value any, path string) (list []string) {
	for _, item := range Items(value, path) {
		list = append(list, fmt.Sprint(item))
	}
	return list
}

// Expect checks the values at some paths, as fmt prints them.
func Expect(t *testing.T, document any, want Object) {
	t.Helper()
	for path, value := range want {
		if got := At(document, path); fmt.Sprint(got) != fmt.Sprint(value) {
			t.Errorf("%s is %v, want %v", path, got, value)
		}
	}
}
