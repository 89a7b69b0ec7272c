// Package banner has an initializer with an effect that a test can count. Its path sorts before
// "initbox", so Go initializes it as early as its imports allow.
package banner

import "os"

func init() {
	if os.Getenv("BANNER") != "" {
		_, _ = os.Stdout.WriteString("banner\n")
		_, _ = os.Stderr.WriteString("banner\n")
	}
}
