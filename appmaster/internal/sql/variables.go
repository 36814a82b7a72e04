package sql

import (
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

var (
	variable = regexp.MustCompile(`\$\{(?:(?:spark|sparkconf|hivevar|hiveconf):)?(\S+?)\}`)
	hidden   = regexp.MustCompile(`(?i)url|\(redacted\)|\$\{`) // Spark redacts URLs too, and expands a value's own variables.
)

// substituted puts Variables in place of ${name}, wherever that is in the text.
func (p Parser) substituted(text string) (string, error) {
	var out strings.Builder
	for strings.Contains(text, "${") && out.Len() <= MaxBytes {
		match := variable.FindStringSubmatchIndex(text)
		if match == nil {
			break
		}
		name := text[match[2]:match[3]]
		value, set := p.Variables[name]
		if !set || hidden.MatchString(name+" "+value) || strings.Contains(name, ":") {
			return "", ast.Unsupportedf("substituting %.80s", text[match[0]:match[1]]).Instead("SET it to a plain value first, or use a parameter")
		}
		out.WriteString(text[:match[0]] + value)
		text = text[match[1]:]
	}
	if out.Len()+len(text) > MaxBytes {
		return "", ast.Unsupportedf("SQL text of more than %d MiB", MaxBytes>>20)
	}
	return out.String() + text, nil
}
