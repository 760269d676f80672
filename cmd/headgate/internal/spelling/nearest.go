// Package spelling finds the setting that a mistyped name was meant to be.
package spelling

import "strings"

var separators = strings.NewReplacer("-", ".", "_", ".")

// Dotted spells the name of a flag or a variable as a key.
func Dotted(name string) string { return separators.Replace(strings.ToLower(name)) }

// Nearest finds the key that name was probably meant to be. It forgives case,
// the spelling of a flag or a variable, a forgotten unit, and a slip or two.
func Nearest(name string, keys []string) (nearest string, found bool) {
	name = strings.TrimPrefix(strings.Trim(Dotted(name), `."'`), "headgate.")
	const shortKey = 9
	best := 3
	if len(name) < shortKey {
		best = 2
	}
	for _, key := range keys {
		distance := editDistance(name, key)
		if key == name+".ms" || key == name+".bytes" || key+".ms" == name {
			distance = 1
		}
		if distance < best {
			nearest, found, best = key, true, distance
		}
	}
	return nearest, found
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	older, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		current[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			current[j] = min(replace, previous[j]+1, current[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], older[j-2]+1)
			}
		}
		older, previous, current = previous, current, older
	}
	return previous[len(b)]
}
