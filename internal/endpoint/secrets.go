package endpoint

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"initbox/internal/text"
)

// Hiding returns a target whose messages have ${NAME} in place of the value of each of the variables, since a
// URL's path or a server's answer may hold a secret. The host and the port are always shown.
func (t Target) Hiding(variables map[string]string) Target {
	const shortestSecret = 4 // A shorter value would turn up by chance.
	longestFirst := func(a, b string) int { return cmp.Or(len(variables[b])-len(variables[a]), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(variables), longestFirst) {
		for _, form := range forms(strings.TrimSpace(variables[name])) {
			if len(form) >= shortestSecret {
				t.secrets = append(t.secrets, form, "${"+name+"}")
			}
		}
	}
	if hidden := t.hide(t.written); hidden != t.written && len(variables) > 0 {
		t.Name = t.NameFrom(hidden)
	}
	return t
}

// NameFrom returns a name for messages from a text that still has its ${}, with the address if the text hides that.
func (t Target) NameFrom(unexpanded string) string {
	name, address := text.WithoutSecret(unexpanded), net.JoinHostPort(t.host, strconv.Itoa(t.port))
	if t.host == "" || strings.Contains(name, address) { // A Unix socket has no host.
		return name
	}
	return name + " (" + address + ")"
}

// forms returns the ways in which a server may repeat a value. Of a whole URL, it repeats the path.
func forms(value string) []string {
	all := []string{value, (&url.URL{Path: value}).EscapedPath(), url.QueryEscape(value)}
	if u, err := url.Parse(value); err == nil && u.Host != "" {
		all = append(all, u.Path, u.EscapedPath())
	}
	return all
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
