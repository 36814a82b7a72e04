package javaregex

import (
	"errors"
	"fmt"
	"strings"
)

// Replacement is what takes the place of a match.
type Replacement []replacementPart

// A replacementPart is a text, and then a group unless that is -1.
type replacementPart struct {
	text  string
	group int
}

// Replacement reads Java's syntax, in which $1 and ${name} are groups and a backslash makes the next character plain.
// Under Go's rules a group that doesn't exist is empty, and a $ or \ that starts nothing is plain.
func (r *Regexp) Replacement(template string) (parts Replacement, _ error) {
	var text []byte
	for len(template) > 0 {
		switch c, rest := template[0], template[1:]; {
		case c == '\\' && rest != "":
			text, template = append(text, rest[0]), rest[1:]
		case c == '$' || c == '\\':
			group, after, err := r.reference(rest)
			if refusal := r.CheckGroup(group); refusal != nil {
				return nil, refusal
			} else if err == nil {
				parts, text, template = append(parts, replacementPart{string(text), group}), text[:0], after
			} else if r.goRules {
				text, template = append(text, c), rest
			} else {
				return nil, fmt.Errorf(`%w (INVALID_REGEXP_REPLACE); write a plain $ as \$ and a plain \ as \\`, err)
			}
		default:
			text, template = append(text, c), rest
		}
	}
	return append(parts, replacementPart{string(text), -1}), nil
}

// reference reads what follows a $.
func (r *Regexp) reference(text string) (group int, rest string, _ error) {
	if name, rest, closed := strings.Cut(text, "}"); closed && strings.HasPrefix(name, "{") && r.names[name[1:]] > 0 {
		return r.names[name[1:]], rest, nil
	} else if text == "" || !isDigit(rune(text[0])) {
		return 0, "", errors.New(`the replacement has a $ or \ with no group or character after it`)
	}
	group, rest = r.groupNumber(text)
	if group <= r.groups {
		return group, rest, nil
	} else if r.goRules {
		return -1, rest, nil
	}
	return 0, "", fmt.Errorf("the replacement has $%d, but the pattern has %d groups", group, r.groups)
}

// groupNumber reads a digit, and as many more as still make the number of a group.
func (f *facts) groupNumber(text string) (group int, rest string) {
	group, rest = int(text[0]-'0'), text[1:]
	for rest != "" && isDigit(rune(rest[0])) && group*10+int(rest[0]-'0') <= f.groups {
		group, rest = group*10+int(rest[0]-'0'), rest[1:]
	}
	return group, rest
}

// Append appends the replacement of one of Find's matches.
func (r Replacement) Append(dst []byte, text string, match []int) []byte {
	for _, part := range r {
		if dst = append(dst, part.text...); part.group >= 0 && match[2*part.group] >= 0 {
			dst = append(dst, text[match[2*part.group]:match[2*part.group+1]]...)
		}
	}
	return dst
}
