package signs

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// source is a Python file with its comments gone and its strings set aside, so that a pattern finds only what runs.
type source struct {
	name string
	// code has $N for the Nth string. The expressions within an f-string follow that, in parentheses.
	code    string
	strings []string
}

// lexeme finds the next comment, line continuation, or start of a string with its prefix.
var lexeme = regexp.MustCompile(`#.*|\\\r?\n|(?i:\b[rbuft]{1,2})?(?:'''|"""|'|")`)

func parse(name, text string) *source {
	s := &source{name: name}
	s.code = s.strip(strings.TrimPrefix(text, "\ufeff"))
	return s
}

func (s *source) strip(text string) string {
	var code strings.Builder
	for {
		at := lexeme.FindStringIndex(text)
		if at == nil {
			return code.String() + text
		}
		code.WriteString(text[:at[0]])
		opening := text[at[0]:at[1]]
		if text = text[at[1]:]; opening[0] == '#' || opening[0] == '\\' {
			code.WriteByte(' ')
			continue
		}
		quotes := strings.TrimLeft(opening, "rbuftRBUFT")
		end := closing(text, quotes)
		body := text[:end]
		text = text[min(end+len(quotes), len(text)):]
		fmt.Fprintf(&code, "$%d", len(s.strings))
		if s.strings = append(s.strings, body); strings.ContainsAny(opening, "ftFT") {
			for _, field := range replacementField.FindAllStringSubmatch(strings.ReplaceAll(body, "{{", ""), -1) {
				code.WriteString("(" + s.strip(field[1]) + ")")
			}
		}
	}
}

var replacementField = regexp.MustCompile(`\{([^{}]*)`)

// closing returns where a string ends. Even in a raw one, a backslash keeps the next character from ending it.
func closing(text, quotes string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if strings.HasPrefix(text[i:], quotes) || text[i] == '\n' && len(quotes) == 1 {
			return i
		}
	}
	return len(text)
}

// text returns the string that a number in the code stands for.
func (s *source) text(number string) string {
	if n, err := strconv.Atoi(number); err == nil && n < len(s.strings) {
		return s.strings[n]
	}
	return ""
}

var (
	importFrom  = regexp.MustCompile(`(?m)(?:^|[:;])[ \t]*from +([\w.]+) +import\b[ \t]*(\([^)]*|[^\n;]*)`)
	importPlain = regexp.MustCompile(`(?m)(?:^|[:;])[ \t]*import +([^\n;]*)`)
)

// imports lists the modules that the file may import. `from a import b` gives a and a.b.
func (s *source) imports() (modules []string) {
	add := func(prefix, list string) {
		for item := range strings.SplitSeq(strings.TrimPrefix(list, "("), ",") {
			if words := strings.Fields(item); len(words) > 0 {
				modules = append(modules, prefix+words[0])
			}
		}
	}
	for _, match := range importFrom.FindAllStringSubmatch(s.code, -1) {
		modules = append(modules, match[1])
		add(strings.TrimSuffix(match[1], ".")+".", match[2])
	}
	for _, match := range importPlain.FindAllStringSubmatch(s.code, -1) {
		add("", match[1])
	}
	return modules
}
