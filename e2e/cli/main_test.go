// These tests are of what all commands share: flags, variables, help, the log, and the reference.
package cli_test

import (
	"testing"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
