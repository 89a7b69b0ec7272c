// These tests are of "initbox init".
package init_test

import (
	"testing"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
