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
