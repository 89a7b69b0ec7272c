package text

import "strings"

// Closest returns the candidate that typed was most likely meant to be, or "" if none is near.
func Closest(typed string, candidates []string) string {
	typed = strings.ToLower(typed)
	best, bestDistance := "", 1+len(typed)/4
	for _, candidate := range candidates {
		d := distance(typed, candidate)
		if d < bestDistance || (d == bestDistance && best == "") {
			best, bestDistance = candidate, d
		}
	}
	if best != "" || typed == "" {
		return best
	}
	// No candidate is a few slips away, so look for one that shares its whole start or end with typed.
	for _, contains := range []func(string, string) bool{strings.HasPrefix, strings.HasSuffix} {
		for _, candidate := range candidates {
			if contains(candidate, typed) || contains(typed, candidate) {
				return candidate
			}
		}
	}
	return ""
}

// IsOneSlipFrom reports whether typed equals meant, or differs by one wrong, missing, extra or swapped character.
func IsOneSlipFrom(typed, meant string) bool {
	// One slip cannot change both ends, which rules out most words at no cost. A pod may have thousands of variables.
	sharesAnEnd := typed != "" && meant != "" && (typed[0] == meant[0] || typed[len(typed)-1] == meant[len(meant)-1])
	return typed == meant || (sharesAnEnd && distance(typed, meant) == 1)
}

// distance counts the insertions, deletions, replacements and swaps that turn a into b.
func distance(a, b string) int {
	steps := make([][]int, len(a)+1) // steps[i][j] is the distance from a[:i] to b[:j].
	for i := range steps {
		steps[i] = make([]int, len(b)+1)
		for j := range steps[i] {
			switch {
			case i == 0 || j == 0:
				steps[i][j] = i + j
			case a[i-1] == b[j-1]:
				steps[i][j] = steps[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				steps[i][j] = 1 + min(steps[i-2][j-2], steps[i-1][j], steps[i][j-1])
			default:
				steps[i][j] = 1 + min(steps[i-1][j-1], steps[i-1][j], steps[i][j-1])
			}
		}
	}
	return steps[len(a)][len(b)]
}
