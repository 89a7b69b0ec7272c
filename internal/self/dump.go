package self

// IsDump is always false. Package envdump writes the dump before main begins.
func IsDump() bool { return false }

// Dump does nothing, since IsDump is always false.
func Dump() error { return nil }
