package main

var commands = map[string]runner{
	"init":       runInit,
	"entrypoint": runEntrypoint,
	"health":     runHealth,
	"inspect":    runInspect,
	"wrap":       runWrap,
	"install":    runInstall,
}

// dropIns are the other programs that a link or a copy can stand in for.
var dropIns = map[string]runner{
	"tini":                 runTini,
	"tini-static":          runTini,
	"docker-init":          runTini,
	"podman-init":          runTini,
	"dumb-init":            runDumbInit,
	"entrypoint.sh":        runEntrypointScript,
	"docker-entrypoint.sh": runEntrypointScript,
	"uid_entrypoint.sh":    runEntrypointScript,
}

const overview = `initbox keeps a container from running out of PIDs, and says who is to blame.

Usage: initbox COMMAND [FLAGS] [-- PROGRAM [ARGUMENT...]]

Commands:
  init        be PID 1: reap orphans and forward signals
                initbox init -- argocd-repo-server
  entrypoint  run pre-start hooks, then the workload
                initbox entrypoint --hooks /hooks --user app -- kargo controller
  health      fail on too many zombies or too few PIDs, and name the culprit
                initbox health --max-zombies 50
  inspect     find the container that leaks, from a node or a debug container
                initbox inspect --root /host
  wrap        run a script and leave nothing behind
                initbox wrap --timeout 50s -- ./generate.sh
  install     copy this binary into a directory
                initbox install --link tini /shared

"initbox COMMAND --help" lists a command's flags, and "initbox --version" the version.
Under the names tini, tini-static, docker-init, podman-init, dumb-init, entrypoint.sh,
docker-entrypoint.sh and uid_entrypoint.sh, it stands in for those programs.
`
