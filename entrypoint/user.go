package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/accounts"
	"initbox/entrypoint/internal/volume"
	"initbox/internal/threads"
)

// identity is the user that the workload will run as.
type identity struct {
	accounts.User
	// spec is the USER[:GROUP] that was asked for. It is empty if no user was named.
	spec term
	// flag is the setting that spec comes from.
	flag string
	// changes says that this process has another uid or gid now, and so has to change user.
	changes bool
}

func (i identity) named() bool { return i.spec.written != "" }

func (i identity) name() string {
	if i.spec.hidden() {
		return i.spec.written
	}
	return fmt.Sprint("uid ", i.UID)
}

// owner returns the owner for directories and templates, or nil to leave owners alone. Only root changes
// owners, and only for a user that was named.
func (i identity) owner() *volume.Owner {
	if !i.named() || os.Geteuid() != 0 {
		return nil
	}
	return &volume.Owner{UID: i.UID, GID: i.GID}
}

func parseUser(x expander, value string) (term, error) {
	spec, err := x.term(value)
	if err == nil {
		err = accounts.CheckSpec(spec.text)
	}
	return spec, err
}

// planUser returns its action even when no user is set, since an env file or a hook may still name one.
func planUser(s *startup, _ string) ([]action, error) {
	return []action{{describe: s.describeUser, check: s.checkUser, do: s.changeUser}}, nil
}

func (s *startup) describeUser() string {
	who, _ := s.finalUser()
	switch {
	case !who.changes:
		return ""
	case who.spec.hidden():
		return "become " + who.spec.written
	default:
		return fmt.Sprintf("become %s: uid %d, gid %d, groups %v, HOME %s", who.spec, who.UID, who.GID, who.Groups, s.homeOf(who))
	}
}

func (s *startup) checkUser() error {
	who, err := s.finalUser()
	if !who.changes {
		return err
	}
	s.planned.home = s.homeOf(who)
	if os.Geteuid() != 0 && !capable(unix.CAP_SETGID) {
		return s.cannotBecome(who, fmt.Errorf("this is uid %d", os.Geteuid()))
	}
	return nil
}

func (s *startup) changeUser() error {
	who, err := s.finalUser()
	s.lateUser.tooLate = true
	if !who.changes {
		return err
	}
	s.env.Set("HOME", s.homeOf(who))
	nothingToHide := s.eraseWithheld()
	shareStreams(who.User)
	err = threads.OnEveryThread(func() error { return become(who.User) })
	if err == nil && nothingToHide {
		// A change of user gives our /proc directory to root. Take it back, since scripts write to /proc/1/fd/1.
		err = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	}
	if err != nil {
		return s.cannotBecome(who, err)
	}
	return nil
}

// homeOf returns the workload's HOME. A new user gets the home in its passwd entry. Without an entry,
// a HOME that somebody chose is kept, and the HOME that a runtime sets for the starting user becomes /.
func (s *startup) homeOf(who identity) string {
	home := s.env.Get("HOME")
	switch {
	case !who.changes:
		return home
	case who.Home != "":
		return who.Home
	case home == "", home == "/root", home == accounts.HomeOf(os.Geteuid()):
		return "/"
	}
	return home
}

func (s *startup) cannotBecome(who identity, err error) error {
	if errors.Is(err, threads.ErrSignalQueueFull) {
		return s.blame(who.flag, "", fmt.Errorf("cannot become %s: %w", who.spec, err))
	}
	wayOut := "drop " + s.setting(who.flag)
	if os.Geteuid() != 0 {
		wayOut = "use --user-if-root (INITBOX_USER_IF_ROOT), or " + wayOut
	}
	// The way out names the setting, so the problem need not.
	return problem{cause: fmt.Errorf("cannot become %s: %w; start as root with CAP_SETUID and CAP_SETGID and with those ids mapped, or %s", who.spec, err, wayOut)}
}

// finalUser returns the user that the workload will run as. The result is cached until something may
// have created or named that user.
func (s *startup) finalUser() (identity, error) {
	if s.identity != nil {
		return *s.identity, nil
	}
	who := identity{User: accounts.User{UID: os.Geteuid(), GID: os.Getegid()}, flag: "user"}
	late := s.lateUser.user
	value := cmp.Or(s.User, late)
	if value == "" && who.UID == 0 {
		who.flag = "user-if-root"
		late = s.lateUser.ifRoot
		value = cmp.Or(s.UserIfRoot, late)
	}
	if late != "" { // Messages are to name the variable. Clip keeps the caller's slice as it is.
		s.Variables = append(slices.Clip(s.Variables), variableOf(who.flag))
	}
	if value != "" {
		if err := withParsed(s, parseUser, value, who.resolve)(); err != nil {
			return identity{spec: term{written: value}}, s.blame(who.flag, value, err)
		}
	}
	s.identity = &who
	return who, nil
}

// resolve changes i from the present user to the user that spec names.
func (i *identity) resolve(spec term) error {
	user, err := accounts.Resolve(spec.text)
	if err != nil && spec.hidden() {
		err = fmt.Errorf("what it expands to is not in %s and %s; add it to the image, or give ids", accounts.PasswdFile, accounts.GroupFile)
	}
	if err != nil {
		return fmt.Errorf("cannot become %s: %w", spec, err)
	}
	i.spec = spec
	i.changes = user.UID != i.UID || (user.GroupGiven && user.GID != i.GID)
	if i.changes {
		i.User = user
	}
	return nil
}
