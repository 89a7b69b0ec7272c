package entrypoint

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"initbox/internal/log"
	"initbox/internal/text"
)

// ownEnviron is the environment that the kernel handed us, as other processes read it.
const ownEnviron = "/proc/self/environ"

// initialEnviron is what ownEnviron holds at the start. os.Environ may lack a variable that an importer
// has unset, and that is still in ownEnviron.
var initialEnviron = os.Environ()

// hideWithheld keeps the workload from reading in ownEnviron the variables that it is not given. It warns
// of each that it cannot hide.
func (s *startup) hideWithheld() {
	if !s.eraseWithheld() {
		s.warnOfExposed()
	}
}

// eraseWithheld takes out of ownEnviron what the workload is not given, such as a password that a
// hook has unset. The rest stays, since scripts read /proc/1/environ for the container's variables.
// It reads the file afterwards, and reports whether all that is withheld has gone.
func (s *startup) eraseWithheld() bool {
	unchanged := slices.Equal(s.env.Env(), initialEnviron) // This spares most starts the index of s.env.
	if unchanged || !slices.ContainsFunc(initialEnviron, s.mustHide) {
		return true
	}
	if err := filterOwnEnviron(s.passesOn); err != nil {
		log.Infof("cannot clear %s: %v", ownEnviron, err)
	}
	left, err := readOwnEnviron()
	return err == nil && !slices.ContainsFunc(left, s.mustHide)
}

// warnOfExposed names the variables that eraseWithheld could not erase, as on gVisor and under an
// emulator. By now we are the workload's user, so a file that we cannot read exposes nothing.
func (s *startup) warnOfExposed() {
	entries, _ := readOwnEnviron()
	var names []string
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if s.mustHide(entry) && s.mayBeSecret(name, value) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return
	}
	const longestList = 200
	slices.Sort(names)
	log.Warnf("cannot erase %s from /proc/%d/environ, so the workload can read what was unset or replaced; "+
		`to hide that, start a fresh init, as in "initbox entrypoint --exec -- initbox init -- PROGRAM"`,
		text.Truncate(strings.Join(names, ", "), longestList), os.Getpid())
}

// passesOn reports whether the workload is given this very NAME=VALUE.
func (s *startup) passesOn(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	current, set := s.env.Lookup(name)
	return set && current == value
}

// mustHide reports whether a NAME=VALUE is withheld. HOME does not count, since every change of user
// replaces it. Nor does INITBOX_LISTEN, which is only kept from an inner initbox.
func (s *startup) mustHide(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return !s.passesOn(entry) && name != "HOME" && name != variableOf("listen")
}

// mayBeSecret rules out what an ordinary start withholds: initbox's own settings, the path of a
// secret's file, and a value that has only been added to, as PATH often is.
func (s *startup) mayBeSecret(name, oldValue string) bool {
	return !strings.HasPrefix(name, "INITBOX_") && !strings.HasSuffix(name, fileSuffix) && !strings.Contains(s.env.Get(name), oldValue)
}

func readOwnEnviron() ([]string, error) {
	block, err := os.ReadFile(ownEnviron)
	return strings.FieldsFunc(string(block), func(r rune) bool { return r == 0 }), err
}

// filterOwnEnviron rewrites the memory behind ownEnviron. That is safe, since Go works from a copy.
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

// environBounds returns the addresses of the memory behind ownEnviron.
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
