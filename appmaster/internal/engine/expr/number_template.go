package expr

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

// numberTemplate is a format of to_number and to_char, such as S$9,999.00.
type numberTemplate struct {
	// parts are each S, MI, $, a point, < and > for PR, or digits with their commas.
	parts            []string
	precision, scale int

	digits javatext.Digits
	text   []byte
	groups []int
}

var (
	templateSyntax   = regexp.MustCompile(`^(S|MI)?(\$)?([09]+(?:,[09]+)*)?(?:(\.)([09]+)?)?(S|MI|PR)?$`)
	templateSynonyms = strings.NewReplacer("G", ",", "D", ".")
)

func newNumberTemplate(template string) (*numberTemplate, error) {
	parts := templateSyntax.FindStringSubmatch(templateSynonyms.Replace(strings.ToUpper(template)))
	if parts == nil || parts[3]+parts[5] == "" || parts[1] != "" && parts[1] == parts[6] {
		return nil, fmt.Errorf("%q is no format of numbers (INVALID_FORMAT); write one like S$9,999.00 or 999D99PR", template)
	}
	t := &numberTemplate{precision: len(parts[3]) - strings.Count(parts[3], ",") + len(parts[5]), scale: len(parts[5])}
	if parts[0] = ""; parts[6] == "PR" {
		parts[0], parts[6] = "<", ">"
	}
	t.parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return t, nil
}

// parse follows Spark in its leniencies: a part that the text ends before is no mismatch, nor is space among digits.
func (t *numberTemplate) parse(text string) (_ vector.Int128, ok bool) {
	var negative, opened, closed, afterPoint bool
	skip := func(prefix string) (found bool) {
		text, found = strings.CutPrefix(text, prefix)
		return found
	}
	t.text = t.text[:0]
	for _, part := range t.parts {
		switch part {
		case "S", "MI":
			negative = negative != ((part == "MI" || !skip("+")) && skip("-"))
		case "<":
			opened = skip(part)
		case ">":
			closed = skip(part)
		case "$":
			if !skip(part) && text != "" {
				return vector.Int128{}, false
			}
		case ".":
			if afterPoint = true; skip(part) {
				t.text = append(t.text, '.')
			}
		default:
			if text, ok = t.parseDigits(text, part, afterPoint); !ok {
				return vector.Int128{}, false
			}
		}
	}
	x, ok := vector.ParseDecimal(t.text, t.scale)
	ok = ok && x.Fits(t.precision)
	if negative != closed {
		x = x.Neg()
	}
	return x, ok && text == "" && opened == closed
}

// parseDigits matches groups from the right. Before the point, one that starts with 0 must be full.
func (t *numberTemplate) parseDigits(text, part string, afterPoint bool) (rest string, ok bool) {
	t.groups = append(t.groups[:0], 0)
	rest = strings.TrimLeftFunc(text, func(c rune) bool {
		if digit, ok := javatext.Digit(c); ok {
			t.text = append(t.text, byte('0'+digit))
			t.groups[len(t.groups)-1]++
		} else if c == ',' {
			t.groups = append(t.groups, 0)
		} else {
			return javatext.IsSpace(c)
		}
		return true
	})
	missing := strings.Count(part, ",") + 1 - len(t.groups)
	ok, k := missing >= 0, -missing
	for wanted := range strings.SplitSeq(part, ",") {
		found := 0
		if k >= 0 && ok {
			found = t.groups[k]
		}
		ok, k = ok && (found == len(wanted) || found < len(wanted) && (afterPoint || wanted[0] == '9')), k+1
	}
	return rest, ok
}

// append writes row i of a decimal vector. If it doesn't fit, each digit is a #.
func (t *numberTemplate) append(dst []byte, v *vector.Vector, i int) []byte {
	t.text = v.AppendText(t.text[:0], i)
	d, whole := t.digits.SetText(t.text), t.precision-t.scale
	if d.Whole() > whole || d.Places() > t.scale {
		t.text = append(t.text[:0], strings.Repeat("#", t.precision)...)
	} else {
		t.text = d.AppendFraction(d.AppendWhole(t.text[:0], whole, 0), t.scale)
		for k := range whole - d.Whole() {
			t.text[k] = ' '
		}
	}
	start, digits := len(dst), t.text
	out := dst[start:]
	for _, part := range t.parts {
		switch {
		case part == "$", part == "<" && d.Negative:
			out = append(out, part...)
		case part == "<":
		case part == ".":
			if bytes.HasSuffix(out, []byte(" ")) {
				out[len(out)-1] = '0'
			}
			out = append(out, '.')
		case part == "S" && !d.Negative:
			out = appendSign(out, '+')
		case (part == "S" || part == "MI") && d.Negative:
			out = appendSign(out, '-')
		case part == ">" && d.Negative:
			out = appendSign(out, '>')
		case part == "MI":
			out = append(out, ' ')
		case part == ">":
			out = append(out, "  "...)
		default:
			out, digits = appendGroups(out, digits, part)
		}
	}
	if out = withoutLonePoint(out); string(out) == "+" || string(out) == "-" {
		return append(dst, '0')
	}
	return append(dst, out...)
}

func appendGroups(out, digits []byte, part string) (_, rest []byte) {
	zeros := part[0] == '0'
	for k, c := range []byte(part) {
		if c == ',' {
			if zeros = part[k+1] == '0'; out[len(out)-1]-'0' > 9 {
				c = ' '
			}
		} else if c, digits = digits[0], digits[1:]; c == ' ' && zeros {
			c = '0'
		}
		if at := len(bytes.TrimRight(out, "+-<")); c == ' ' { // signs stay next to the digits
			out = slices.Insert(out, at, c)
		} else {
			out = append(out, c)
		}
	}
	return out, digits
}

// appendSign puts a sign before any spaces at the end.
func appendSign(out []byte, sign byte) []byte {
	out = withoutLonePoint(out)
	return slices.Insert(out, len(bytes.TrimRight(out, " ")), sign)
}

func withoutLonePoint(out []byte) []byte {
	if at := bytes.IndexByte(out, '.'); at >= 0 && (at == len(out)-1 || out[at+1] == ' ') {
		out[at] = ' '
	}
	return out
}
