package entrypoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/accounts"
	"initbox/entrypoint/internal/envfile"
	"initbox/internal/log"
	"initbox/internal/program"
)

func validateUserName(_ expander, name string) error {
	if !envfile.ValidName(name) {
		return errors.New("use a user name of letters, digits, _ and -, such as default")
	}
	return nil
}

func planPasswdEntry(s *startup, _ string) ([]action, error) {
	return []action{{describe: s.describePasswdEntry, do: func() error {
		who, err := s.finalUser()
		if err == nil {
			s.ensurePasswdEntry(who)
		}
		return err
	}}}, nil
}

// ensurePasswdEntry gives user an entry in the passwd file, or else through nss_wrapper. It only warns
// if both fail, since most workloads need no entry.
func (s *startup) ensurePasswdEntry(user identity) {
	path := s.passwdFile()
	if accounts.HasUID(path, user.UID) {
		return
	}
	home := s.homeOf(user)
	if !filepath.IsAbs(home) || strings.ContainsAny(home, ":\n") {
		home = "/"
	}
	entry := fmt.Sprintf("%s:x:%d:%d:%[1]s:%[4]s:%[5]s\n", s.PasswdEntry, user.UID, user.GID, home, program.Shell)
	existing, readErr := os.ReadFile(path) // A scratch image has none.
	if len(existing) > 0 && !bytes.HasSuffix(existing, []byte{'\n'}) {
		entry = "\n" + entry
	}
	if appendTo(path, entry) == nil {
		if errors.Is(readErr, os.ErrNotExist) {
			_ = os.Chmod(path, 0o644) // The file is new, and the umask may have made it unreadable.
		}
	} else if s.useNSSWrapper(append(existing, entry...)) != nil {
		warnOfNoEntry(user)
	}
}

// describePasswdEntry says what ensurePasswdEntry would do.
func (s *startup) describePasswdEntry() string {
	user, userErr := s.finalUser()
	path := s.passwdFile()
	err := unix.Access(path, unix.W_OK)
	if err == unix.ENOENT {
		err = unix.Access(filepath.Dir(path), unix.W_OK)
	}
	switch {
	case userErr != nil:
	case accounts.HasUID(path, user.UID):
		return "add no passwd entry, since " + user.name() + " has one"
	case err == nil:
		return "add " + s.PasswdEntry + " to " + path
	case findNSSWrapper() != "":
		return "add " + s.PasswdEntry + " through nss_wrapper"
	case s.dry:
		warnOfNoEntry(user)
	}
	return ""
}

// passwdFile returns the path of the passwd file that the workload will consult.
func (s *startup) passwdFile() string {
	return cmp.Or(s.env.Get("NSS_WRAPPER_PASSWD"), accounts.PasswdFile)
}

func warnOfNoEntry(user identity) {
	log.Warnf("%s has no passwd entry, so ssh will refuse to run; make %s writable (chmod g=u), or install nss_wrapper in the image",
		user.name(), accounts.PasswdFile)
}

func appendTo(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}

// useNSSWrapper makes the workload's C library read passwd in place of the real file.
func (s *startup) useNSSWrapper(passwd []byte) error {
	library := findNSSWrapper()
	if library == "" {
		return os.ErrNotExist
	}
	var entries []byte
	for line := range bytes.Lines(passwd) {
		if bytes.Count(line, []byte{':'}) == 6 && line[0] != '#' { // Any other line makes nss_wrapper give up.
			entries = append(entries, line...)
		}
	}
	ways := []func() *scratchFile{onDisk}
	if !s.Exec {
		ways = append(ways, inMemory)
	}
	file, err := newScratchFile(ways...)
	if err == nil {
		err = cmp.Or(os.WriteFile(file.path, entries, 0), os.Chmod(file.path, 0o444))
	}
	if err != nil {
		return err
	}
	if file.fd != noDescriptor {
		// A file in memory lasts only while a process holds it open, and ssh closes all that it inherits.
		s.Stay = true
	}
	groups := accounts.GroupFile // nss_wrapper does nothing unless it is given a group file too.
	if _, err := os.Stat(groups); err != nil {
		groups = os.DevNull
	}
	s.env.Set("NSS_WRAPPER_PASSWD", file.path)
	s.env.Set("NSS_WRAPPER_GROUP", cmp.Or(s.env.Get("NSS_WRAPPER_GROUP"), groups))
	if preload := s.env.Get("LD_PRELOAD"); !strings.Contains(preload, "libnss_wrapper") {
		s.env.Set("LD_PRELOAD", strings.TrimSuffix(library+":"+preload, ":"))
	}
	return nil
}

func findNSSWrapper() string {
	for _, dir := range []string{"/usr/lib/*-linux-*", "/usr/lib64", "/usr/lib", "/usr/local/lib", "/lib64", "/lib"} {
		if found, _ := filepath.Glob(dir + "/libnss_wrapper.so*"); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}
