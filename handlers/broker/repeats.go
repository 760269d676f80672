package broker

// A request may name a thing twice. Kafka refuses that in some APIs, and answers once in others.

// countBy tells how often each key occurs among a request's items.
func countBy[Item any, Key comparable](items []Item, key func(Item) Key) map[Key]int {
	counts := make(map[Key]int, len(items))
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

// distinctBy returns the first item with each key, in order.
func distinctBy[Item any, Key comparable](items []Item, key func(Item) Key) []Item {
	seen := make(map[Key]bool, len(items))
	distinct := make([]Item, 0, len(items))
	for _, item := range items {
		if k := key(item); !seen[k] {
			seen[k] = true
			distinct = append(distinct, item)
		}
	}
	return distinct
}

// maxRepeatedEntries bounds what a response says again of things that its request names more than once.
const maxRepeatedEntries = 100_000

// A repeatAllowance keeps a small request from making a response that is many times the server's state.
type repeatAllowance[Key comparable] struct {
	seen     map[Key]bool
	repeated int
}

func (r *repeatAllowance[Key]) allows(key Key) bool {
	return !r.seen[key] || r.repeated < maxRepeatedEntries
}

// note counts the entries of one answer.
func (r *repeatAllowance[Key]) note(key Key, entries int) {
	if r.seen == nil {
		r.seen = make(map[Key]bool)
	}
	if r.seen[key] {
		r.repeated += entries
	}
	r.seen[key] = true
}
