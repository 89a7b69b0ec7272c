package entrypoint

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"

	"initbox/internal/log"
)

// hideWithheld takes out of /proc/self/environ what the workload is not given, such as a password
// that a hook has unset. The rest stays, since scripts read /proc/1/environ for the container's
// variables. It reports whether nothing of that kind is left there.
func (s *startup) hideWithheld() bool {
	if !s.env.Edited() {
		return true
	}
	passesOn := func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		current, set := s.env.Lookup(name)
		return set && current == value
	}
	for _, entry := range os.Environ() {
		if !passesOn(entry) && !strings.HasPrefix(entry, "HOME=") {
			err := filterOwnEnviron(passesOn)
			if err != nil {
				log.Infof("cannot clear /proc/self/environ: %v", err)
			}
			return err == nil
		}
	}
	return true
}

// filterOwnEnviron rewrites the block that the kernel handed us. Go works from a copy of it.
func filterOwnEnviron(keep func(entry string) bool) error {
	start, end, err := environBounds()
	if err != nil {
		return err
	}
	memory, err := os.OpenFile("/proc/self/mem", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	block := make([]byte, end-start)
	if _, err := memory.ReadAt(block, start); err != nil {
		return err
	}
	kept := block[:0]
	for entry := range bytes.SplitAfterSeq(block, []byte{0}) {
		if keep(string(bytes.TrimSuffix(entry, []byte{0}))) {
			kept = append(kept, entry...)
		}
	}
	clear(block[len(kept):])
	_, err = memory.WriteAt(block, start)
	return err
}

func environBounds() (start, end int64, err error) {
	const firstAfterName, envStart, envEnd = 3, 50, 51 // Fields, as proc(5) counts them.
	stat, err := os.ReadFile("/proc/self/stat")
	if err != nil {
		return 0, 0, err
	}
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > envEnd-firstAfterName {
		start, _ = strconv.ParseInt(fields[envStart-firstAfterName], 10, 64)
		end, _ = strconv.ParseInt(fields[envEnd-firstAfterName], 10, 64)
	}
	if start == 0 || end < start {
		return 0, 0, errors.New("the kernel does not tell where it is")
	}
	return start, end, nil
}
