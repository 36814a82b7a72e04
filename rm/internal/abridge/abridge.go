// Package abridge bounds what is shown or stored of texts that can have any length.
package abridge

import (
	"fmt"
	"slices"
	"strings"
)

// Text keeps the start and the end of a long text, where the error and its cause usually are.
func Text(text string, limit int) string {
	if len(text) > limit {
		text = fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:limit/2], len(text)-limit, text[len(text)-limit/2:])
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Lines sorts lines, and replaces all but three with their number and rest.
func Lines(lines []string, rest string) []string {
	if slices.Sort(lines); len(lines) > 3 {
		return append(lines[:3], fmt.Sprint(len(lines)-3, " ", rest))
	}
	return lines
}
