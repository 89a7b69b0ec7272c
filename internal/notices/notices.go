// Package notices holds the licence notices of all that is linked into the binary.
package notices

import _ "embed"

//go:generate ./generate.sh

// Text is what "tini -l" prints, and the carrier image holds.
//
//go:embed NOTICES
var Text string
