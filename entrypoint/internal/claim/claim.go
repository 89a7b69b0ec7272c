// Package claim lets a process tell the others in its container that it has done something, for as long as it lives.
//
// A claim is a lock on one byte of the container's mount namespace, as /proc shows that. So it needs no writable
// directory and no privilege, outlives an exec, and is not seen by the other containers of a pod. The byte's
// offset holds a hash of the claim's name, and the PID of its holder.
package claim

import (
	"hash/fnv"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	mountNamespace = "/proc/self/ns/mnt"
	pidBits        = 22
	mostPIDs       = 1 << pidBits
)

func firstOffset(name string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))                 // A hash takes any write.
	return int64(hash.Sum64()>>2) &^ (mostPIDs - 1) // An offset must be positive.
}

// Take returns a close-on-exec descriptor, which holds the claims while it is open.
func Take(names []string) (fd int, err error) {
	fd, err = unix.Open(mountNamespace, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for i := 0; i < len(names) && err == nil; i++ {
		lock := unix.Flock_t{Type: unix.F_RDLCK, Start: firstOffset(names[i]) + int64(os.Getpid()), Len: 1}
		err = unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &lock)
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}

// IsHeld reports whether a living process has taken a claim. A daemon that has inherited the descriptor does not count.
func IsHeld(name string) bool {
	first := firstOffset(name)
	return isHeldWithin(first, first+mostPIDs)
}

// IsAnyHeld is IsHeld for all names at once.
func IsAnyHeld() bool { return isHeldWithin(0, math.MaxInt64) }

func isHeldWithin(from, to int64) bool {
	fd, err := unix.Open(mountNamespace, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return hasLivingHolder(fd, from, to)
}

// hasLivingHolder searches the offsets in [from, to). The kernel tells of any one lock in a range.
func hasLivingHolder(fd int, from, to int64) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: from, Len: to - from}
	if from >= to || unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return false
	}
	holder := int(lock.Start % mostPIDs)
	if lock.Start < from || holder == 0 { // The lock is none of ours.
		return false
	}
	return unix.Kill(holder, 0) != unix.ESRCH || hasLivingHolder(fd, from, lock.Start) || hasLivingHolder(fd, lock.Start+1, to)
}
