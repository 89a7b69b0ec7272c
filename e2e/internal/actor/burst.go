package main

import (
	"time"

	"golang.org/x/sys/unix"
)

func init() {
	steps["burst"] = burst
	// hoard KIND N leaves that many for good.
	steps["hoard"] = func(w words) { spawn(w) }
	steps["prefork"] = prefork
}

// spawn tries for w[1] processes of the kind w[0]: zombies, children, orphans, or trees, which are orphans with a child.
func spawn(w words) (pids []int) {
	kind, flags := sleeps, uintptr(0)
	switch w.text(0) {
	case "zombies":
		kind = exits
	case "orphans":
		flags = unix.CLONE_PARENT
	case "trees":
		kind, flags = sleepsWithChild, unix.CLONE_PARENT
	}
	for range w.number(1) {
		if pid, errno := fork(kind, flags); errno == 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// burst KIND N MILLISECONDS holds that many for so long, and then ends and reaps them in order.
func burst(w words) {
	pids := spawn(w)
	time.Sleep(time.Duration(w.number(2)) * time.Millisecond)
	endAll(pids)
}

// workers are those of the last prefork.
var workers []int

// prefork N replaces the workers by that many new ones, as a server does at a reload.
func prefork(w words) {
	endAll(workers)
	workers = spawn(words{"children", w.text(0)})
}

func endAll(pids []int) {
	for _, pid := range pids {
		must(unix.Kill(pid, unix.SIGKILL))
	}
	for _, pid := range pids {
		awaitDeath(pid, 0)
	}
}
