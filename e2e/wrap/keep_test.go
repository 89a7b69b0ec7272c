package wrap_test

import (
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestWrapEndsGPGAgentUnlessToldToKeepIt(t *testing.T) {
	lab.Need(t, "gpg-agent")
	Cases(t, map[string]string{"without wrap": "", "wrap": "initbox wrap", "keep": "initbox wrap --keep other --keep gpg-agent"}, func(t *testing.T, wrap string) {
		box := plugin(t)
		box.Run(Shell(wrap, GPGHome+"gpg-agent --daemon"+Detached)...).Exits(0).Quietly()
		if alive := box.Count(lab.Alive("gpg-agent")); (alive == 0) != (wrap == "initbox wrap") {
			t.Errorf("left: %v", box.Processes())
		}
	})
}

func TestKeepSparesChildrenAndLongNamesButNeverTheScript(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Dir: lab.Dir(t, map[string]string{"a-daemon-with-a-long-name*": Script + `sleep 1000 & echo >"$1"; wait`})})
	box.Run(Shell("initbox wrap --keep a-daemon-with-a-long-name", Leaving("./a-daemon-with-a-long-name"+Detached, "tail -f /dev/null"+Detached+"&"))...).Exits(0)
	if left := box.Processes(); len(left) != 2 || left[0].Name != "a-daemon-with-a" {
		t.Errorf("left: %v", left)
	}
	box.Run(Argv("initbox wrap --keep tail --timeout 100ms tail -f /dev/null")...).Exits(124)
}

func TestKeepSparesNothingThatWouldHangACallerWhoHasGivenUp(t *testing.T) {
	type end struct {
		flags  string
		kills  []protocol.Kill
		status int
	}
	Cases(t, map[string]end{
		"--timeout": {"--timeout 3s", nil, 124}, "SIGKILL": {"", atDeadline, 137}, "SIGTERM": {"", []protocol.Kill{{Signal: int(unix.SIGTERM)}}, 143},
	}, func(t *testing.T, c end) {
		box := plugin(t)
		script := "tail -f /dev/null" + Detached + "& " + hangingGit(t)
		// Call returns only once both pipes have closed.
		box.Call(protocol.Call{Args: Shell("initbox wrap --keep git --keep tail "+c.flags, script), Kill: c.kills}).Exits(c.status)
		box.Until("only the daemon lives", func() bool {
			return box.Count(lab.Alive("tail")) == 1 && len(box.Processes()) == 1+box.Count(lab.Zombie)
		})
	})
}

func TestOnlyTheAgentOfASharedHomeIsSpared(t *testing.T) {
	lab.Need(t, "gpgconf", "gpg-agent", "ssh-agent")
	const launch = "initbox wrap --verbose gpgconf --launch gpg-agent"
	type use struct {
		variable, script string
		agents           int
	}
	Cases(t, map[string]use{
		"the server's GNUPGHOME": {"GNUPGHOME", launch + "; " + launch, 1},
		"the server's HOME":      {"HOME", "mkdir -m 700 .gnupg; " + launch, 1},
		"one that the run made":  {"GNUPGHOME", `initbox wrap sh -c 'mkdir -m 700 own; gpgconf --homedir "$PWD/own" --launch gpg-agent'`, 0},
		"one made for the run":   {"GNUPGHOME", `mkdir -m 700 own; GNUPGHOME=$PWD/own ` + launch + "; :", 0},
		"one that runs share": {
			"HOME", `mkdir -m 700 own; mkfifo set; export GNUPGHOME=$PWD/own; initbox wrap sh -c 'echo >set; exec sleep 1000' & read _ <set; ` + launch + "; kill $!; wait", 1,
		},
		"ssh-agent": {"HOME", "initbox wrap ssh-agent -a socket", 0},
	}, func(t *testing.T, c use) {
		dir := lab.Dir(t, nil)
		box := lab.Serve(t, lab.Spec{Dir: dir, Env: Argv(c.variable + "=" + dir)})
		if result := box.Run(Shell("", c.script)...).Exits(0); c.agents > 0 {
			result.Says("sparing PID", "gpg-agent: other runs share")
		}
		if box.Count(lab.Alive("gpg-agent"))+box.Count(lab.Alive("ssh-agent")) != c.agents {
			t.Errorf("left: %v", box.Processes())
		}
	})
}

func TestGitShimOfTheManualKeepsAutomaticGC(t *testing.T) {
	shim := regexp.MustCompile("(?s)```sh\n(#!/bin/sh\nexec [^`]*git[^`]*)```").FindStringSubmatch(lab.Read(t, lab.Source("docs/wrap.md")))[1]
	shim = strings.NewReplacer("/usr/local/bin/initbox", lab.Bin+"/initbox", "/usr/bin/git", lab.Which(t, "git")).Replace(shim)
	Cases(t, map[string]string{"as printed": shim, "without its settings": regexp.MustCompile(`-c \S+`).ReplaceAllString(shim, "")}, func(t *testing.T, text string) {
		// The slow repack makes sure that a gc which has detached itself is still at work.
		dir := lab.Dir(t, map[string]string{"shim/git*": text, "slow/git*": Script + `[ "$1" = repack ] && sleep 1; exec ` + lab.Which(t, "git") + ` "$@"`})
		box := lab.Serve(t, lab.Spec{Dir: dir, Env: Argv("HOME=" + dir)})
		const commits = `git init -q repo; cd repo; git config user.name A; git config user.email a@localhost
			for n in 1 2 3 4; do echo $n >file; git add file; git commit -qm $n; git repack -qd; done
			git config gc.autoPackLimit 3
			GIT_EXEC_PATH=$HOME/slow ../shim/git commit -q --allow-empty -m last; ls .git/objects/pack/*.pack | wc -l`
		if packs := lab.Number(strings.TrimSpace(box.Run(Shell("", commits)...).Exits(0).Stdout)); (packs < 4) != (text == shim) {
			t.Errorf("%d packs", packs)
		}
	})
}
