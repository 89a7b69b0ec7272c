// Package entrypoint prepares a container and starts its workload, as "initbox entrypoint" does. The
// steps are, in order: env files, secrets, variables, limits, waits, removals, hooks, directories, templates, a
// passwd entry, the user and commands. Then the workload replaces this process, or this process stays
// as its init. The list is in steps.go, and each step has a file.
//
// To import the package, a module needs "replace initbox => DIR" in its go.mod.
//
// # What Run takes over
//
// [Run] is meant to be the last thing that a program does. It acts on the whole process, and undoes nothing:
//
//   - Signals and children belong to the [reaper.Reaper]; see that package. Run reaps and ends
//     processes that it did not start.
//   - The umask, the user, the groups and the capabilities change for every thread, if [Options] ask for it.
//     A hard limit may be raised. The new user is given the pipes or the terminal of the three streams.
//   - As PID 1, or with Options.Stay, the process stays, and the caller has to exit with the status that Run
//     returns. Otherwise the workload replaces the process, so no deferred call runs and no buffer is flushed.
//   - If the workload does not get a value that the process has held, the process stops being dumpable. That
//     closes its memory and all of its /proc directory to a workload without CAP_SYS_PTRACE or CAP_SYS_ADMIN.
//   - Warnings go to standard error, after "initbox:".
//   - An .envsh hook starts the program's binary again, to write out the shell's state. That
//     copy exits before main, and before the initializer of any package that imports os.
//
// The process keeps its name. It keeps its working directory, unless Options.Init or an .envsh hook says otherwise.
// [DryRun] and [Options.Validate] take over nothing, and need no Reaper.
package entrypoint
