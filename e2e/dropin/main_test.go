// These tests are of the names under which initbox stands in for tini and dumb-init.
package dropin_test

import (
	"testing"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
