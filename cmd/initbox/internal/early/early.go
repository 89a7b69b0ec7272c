// Package early drops to one processor before other packages are initialized. What those allocate
// on a processor that is dropped later costs 250 kB for good, and time.
//
// Packages are initialized in the order of their paths, each when its imports have been. So this one
// must import nothing else.
package early

import "runtime"

func init() { runtime.GOMAXPROCS(1) }
