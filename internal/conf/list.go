package conf

import "strings"

// CommaList returns the items of lists such as "a, b".
func CommaList(lists ...string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
