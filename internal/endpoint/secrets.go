package endpoint

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"initbox/internal/text"
)

// Hiding returns a target whose messages have ${NAME} in place of the value of each of the variables, since a
// URL's path or a server's answer may hold a secret. The host and the port are always shown.
func (t Target) Hiding(variables map[string]string) Target {
	const shortestSecret = 4 // A shorter value would turn up by chance.
	longestFirst := func(a, b string) int { return cmp.Or(len(variables[b])-len(variables[a]), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(variables), longestFirst) {
		if value := strings.TrimSpace(variables[name]); len(value) >= shortestSecret {
			for _, form := range []string{value, (&url.URL{Path: value}).EscapedPath(), url.QueryEscape(value)} {
				t.secrets = append(t.secrets, form, "${"+name+"}")
			}
		}
	}
	if hidden := t.hide(t.written); hidden != t.written && len(variables) > 0 {
		t.Name = text.WithoutSecret(hidden)
		if !strings.Contains(t.Name, t.Address()) {
			t.Name += " (" + t.Address() + ")"
		}
	}
	return t
}

func (t Target) hide(s string) string { return strings.NewReplacer(t.secrets...).Replace(s) }

// show returns a URL for a message. A query may hold a token, and so may a user name that has no password.
func (t Target) show(u *url.URL) string {
	server := url.URL{Scheme: u.Scheme, Host: u.Host, User: u.User}
	if _, hasPassword := u.User.Password(); u.User != nil && !hasPassword {
		server.User = url.User("xxxxx")
	}
	rest := u.EscapedPath()
	if u.RawQuery != "" {
		rest += "?" + text.WithoutSecret(u.RawQuery)
	}
	return server.Redacted() + t.hide(rest)
}
