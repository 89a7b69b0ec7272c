package entrypoint

func planCommand(s *startup, value string) ([]action, error) {
	return []action{{
		describe: saying("run " + value),
		check:    with(s, parseCommand, value, func(words []term) error { return s.checkProgram(words[0]) }),
		do: with(s, parseCommand, value, func(words []term) error {
			return s.withExports(words[0].written, func(env []string) error {
				return s.execute("command "+words[0].written, texts(words), env)
			})
		}),
		letsOthersAct: true,
	}}, nil
}
