// Package early drops to one processor before other packages are initialized. If they allocated
// on a processor that was dropped later, that would cost time, and 250 kB for good.
//
// Packages are initialized in the order of their paths, each after its imports. To come early, this
// package must import nothing but the runtime.
package early

import "runtime"

func init() { runtime.GOMAXPROCS(1) }
