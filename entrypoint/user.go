package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/accounts"
	"initbox/entrypoint/internal/claim"
	"initbox/internal/syntax"
	"initbox/internal/threads"
)

// userChoice is what a start knows of the user that the workload will run as.
type userChoice struct {
	// late and lateIfRoot are what an env file or a hook has named.
	late, lateIfRoot string
	// found caches finalUser. It is nil when the user has to be looked up again.
	found *identity
	// isFinal says that the user's step has been taken.
	isFinal bool
}

// identity is the user that the workload will run as.
type identity struct {
	accounts.User
	// spec is the USER[:GROUP] that was asked for, as it was written. It is empty if no user was named.
	spec string
	// isHidden says that a variable holds a part of spec, so that no message may show the ids.
	isHidden bool
	// flag is the setting that spec comes from.
	flag string
	// changes says that this process has another uid or gid now, and so has to change user.
	changes bool
}

func (i identity) isNamed() bool { return i.spec != "" }

func (i identity) name() string {
	if i.isHidden {
		return i.spec
	}
	return fmt.Sprint("uid ", i.UID)
}

func parseUser(written string) (value[string], error) {
	return parseValue(written, func(spec string) (string, error) { return spec, accounts.CheckSpec(spec) })
}

// validateUser makes no step, since changeUser comes whether or not a user is named yet.
func validateUser(written string) error {
	_, err := parseUser(written)
	return err
}

// nameUserLate takes INITBOX_USER or INITBOX_USER_IF_ROOT from an env file or a hook, if the start has no user yet.
func (s *startup) nameUserLate(variable, value string) (isTaken bool) {
	switch {
	case s.User != "" || s.UserIfRoot != "" || s.user.isFinal:
		return false
	case variable == variableOf("user"):
		s.user.late = strings.TrimSpace(value)
	case variable == variableOf("user-if-root"):
		s.user.lateIfRoot = strings.TrimSpace(value)
	default:
		return false
	}
	s.Variables = append(slices.Clip(s.Variables), variable) // Messages are to name it. Clip keeps the caller's slice as it is.
	return true
}

func (s *startup) describeUser() {
	switch who, err := s.finalUser(); {
	case err != nil, who.isHidden && (who.changes || s.dry && s.othersActFirst):
		s.tell("become %s", who.spec)
	case who.changes:
		s.tell("become %s: uid %d, gid %d, groups %v, HOME %s", who.spec, who.UID, who.GID, who.Groups, s.homeOf(who))
	}
}

func (s *startup) checkUser() error {
	who, err := s.finalUser()
	switch {
	case !who.isNamed() && who.UID == 0 && (s.NoSetUp || s.isBesideWorkload.Load()) && claim.IsHeld(lateUserClaim):
		return problem{cause: errors.New("cannot tell the workload's user, which a hook has named; give --user")}
	case err != nil || !who.changes:
		return err
	case os.Geteuid() != 0 && !capable(unix.CAP_SETGID):
		return s.cannotBecome(who, fmt.Errorf("this is uid %d", os.Geteuid()))
	}
	return s.blame(who.flag, who.spec, s.checkTrustedFiles(who))
}

func (s *startup) changeUser() error {
	if err := s.checkUser(); err != nil {
		return err
	}
	who, _ := s.finalUser() // checkUser has seen the error.
	s.user.isFinal = true
	if !who.changes {
		return s.setOpenness(false)
	}
	if s.User == "" && s.UserIfRoot == "" && len(s.hooks) > 0 {
		s.claim(lateUserClaim)
	}
	s.env.Set("HOME", s.homeOf(who))
	shareStreams(who.User)
	if err := threads.OnEveryThread(func() error { return become(who.User) }); err != nil {
		return s.cannotBecome(who, err)
	}
	s.user.found.changes = false
	s.cachedGuard, s.setByUser = nil, map[string]overridden{} // Nothing runs as root from here on.
	return s.setOpenness(true)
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

// lookUpAsUser returns a variable as the commands and the workload get it, even before the change of user.
func (s *startup) lookUpAsUser(name string) (string, bool) {
	if name == "HOME" {
		if who, err := s.finalUser(); err == nil && who.changes {
			return s.homeOf(who), true
		}
	}
	return s.env.Lookup(name)
}

// checkHome refuses a ${HOME} that is meant to be the new user's, and is still the old user's.
func (s *startup) checkHome(t syntax.Text) error {
	if !slices.Contains(t.Names(), "HOME") {
		return nil
	}
	if home, _ := s.lookUpAsUser("HOME"); home != s.env.Get("HOME") {
		return badValue{errors.New("this step comes before the change of user, so ${HOME} is not yet the workload's; write the path out")}
	}
	return nil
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

// forgetUser is called when something may have created or named the user.
func (s *startup) forgetUser() {
	if !s.user.isFinal {
		s.user.found, s.cachedGuard = nil, nil
	}
}

// finalUser returns the user that the workload will run as. Beside an error, the identity has only its spec.
func (s *startup) finalUser() (identity, error) {
	if s.user.found != nil {
		return *s.user.found, nil
	}
	who := identity{User: accounts.User{UID: os.Geteuid(), GID: os.Getegid()}, flag: "user", spec: cmp.Or(s.User, s.user.late)}
	if !who.isNamed() && who.UID == 0 {
		who.flag, who.spec = "user-if-root", cmp.Or(s.UserIfRoot, s.user.lateIfRoot)
	}
	if who.isNamed() {
		if err := s.resolveUser(&who); err != nil {
			return identity{spec: who.spec}, s.blame(who.flag, who.spec, err)
		}
	}
	s.user.found = &who
	return who, nil
}

// resolveUser changes who from the present user to the user that its spec names.
func (s *startup) resolveUser(who *identity) error {
	parsed, err := parseUser(who.spec)
	if err != nil {
		return asBadValue(err)
	}
	spec, err := parsed.forRoot(s)
	if err != nil {
		return err
	}
	who.isHidden = !parsed.IsConstant()
	user, err := accounts.Resolve(spec)
	if err != nil && who.isHidden {
		err = fmt.Errorf("what it expands to is not in %s and %s; add it to the image, or give ids", accounts.PasswdFile, accounts.GroupFile)
	}
	if err != nil {
		return fmt.Errorf("cannot become %s: %w", who.spec, err)
	}
	who.changes = user.UID != who.UID || (user.GroupGiven && user.GID != who.GID)
	if who.changes {
		user.Groups = append(user.Groups, accounts.AddedGroups()...)
		slices.Sort(user.Groups)
		user.Groups = slices.Compact(user.Groups)
		who.User = user
	}
	return nil
}
