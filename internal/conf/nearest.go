package conf

import (
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// Nearest returns the known word that typed is most likely a slip for, or "" if none is close.
func Nearest(typed string, known []string) string {
	typed = strings.ToLower(typed[:min(len(typed), 200)])
	nearest, fewest := "", len(typed)/3+2
	for _, word := range slices.Sorted(slices.Values(known)) {
		if edits := smetrics.WagnerFischer(typed, strings.ToLower(word), 1, 1, 1); edits < fewest {
			nearest, fewest = word, edits
		}
	}
	return nearest
}
