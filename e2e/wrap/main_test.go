// These tests are of "initbox wrap".
package wrap_test

import (
	"testing"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
