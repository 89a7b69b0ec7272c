// These tests are of "initbox inspect".
package inspect_test

import (
	"testing"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
