package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javaregex"
)

// GoSyntax goes before the name of a function of regular expressions, to have its pattern read as package regexp would.
const GoSyntax = "re2:"

func init() {
	text, integer := vector.String, vector.Int32
	for prefix, compile := range map[string]func(string) (*javaregex.Regexp, error){"": javaregex.Compile, GoSyntax: javaregex.CompileGo} {
		declare := func(name string, f function, kernel func(*Expr, *javaregex.Regexp) (Kernel, error)) {
			registerPatterned(prefix+name, f, 1, func(call *Expr, pattern string) (Kernel, error) {
				re, err := compile(pattern)
				if err != nil {
					return nil, err
				}
				made, err := kernel(call, re)
				return onValidText(made), err
			})
		}
		plain := func(kernel func(*javaregex.Regexp) Kernel) func(*Expr, *javaregex.Regexp) (Kernel, error) {
			return func(_ *Expr, re *javaregex.Regexp) (Kernel, error) { return kernel(re), nil }
		}
		ifThird := func(suits func(*javaregex.Regexp, *vector.Vector) bool) func(*Expr) bool {
			return func(call *Expr) bool {
				if !call.Args[1].IsConstant() || !call.Args[2].IsConstant() {
					return false
				}
				re, err := compile(call.Args[1].Value.StringAt(0))
				return err == nil && suits(re, call.Args[2].Value)
			}
		}
		declare("rlike", function{bind: takes(vector.Bool, text, text)}, plain(rlike))
		declare("regexp_count", function{bind: takes(integer, text, text)}, plain(regexpCount))
		declare("regexp_instr", function{bind: takes(integer, text, text, integer)}, plain(regexpInstr))
		declare("split", function{bind: takes(vector.List(text), text, text, integer)}, plain(split))
		declare("regexp_extract", function{bind: takes(text, text, text, integer), totalIf: ifThird(hasGroup)}, regexpExtract)
		declare("regexp_extract_all", function{bind: takes(vector.List(text), text, text, integer), totalIf: ifThird(hasGroup)}, regexpExtract)
		declare("regexp_replace", function{bind: takes(text, text, text, text, integer), totalIf: ifThird(canReplace)}, regexpReplace)
	}
}

// withMatches makes a kernel of a function of the first n matches in a row's text.
func withMatches(re *javaregex.Regexp, n int, set func(out *vector.Vector, args []*vector.Vector, i int, matches []int) error) Kernel {
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		matches, err := re.Find(args[0].StringAt(i), n)
		if err != nil {
			return err
		}
		return set(out, args, i, matches)
	})
}

func matchSize(re *javaregex.Regexp) int { return 2*re.Groups() + 2 }

func rlike(re *javaregex.Regexp) Kernel { return countsMatches(re, 1) }

func regexpCount(re *javaregex.Regexp) Kernel { return countsMatches(re, -1) }

func countsMatches(re *javaregex.Regexp, n int) Kernel {
	return withMatches(re, n, func(out *vector.Vector, _ []*vector.Vector, i int, matches []int) error {
		out.Ints[i] = int64(len(matches) / matchSize(re))
		return nil
	})
}

// regexpInstr ignores the group that it is given, as Spark does.
func regexpInstr(re *javaregex.Regexp) Kernel {
	return withMatches(re, 1, func(out *vector.Vector, args []*vector.Vector, i int, match []int) error {
		if out.Ints[i] = int64(vector.Bit(len(match) > 0)); len(match) > 0 {
			out.Ints[i] += characters.count(args[0].BytesAt(i)[:match[0]])
		}
		return nil
	})
}

func hasGroup(re *javaregex.Regexp, group *vector.Vector) bool {
	return uint64(group.Ints[0]) <= uint64(re.Groups())
}

// regexpExtract gives a group of the first match, or if its result is a list, of every match. As in Spark, a group that
// doesn't exist is an error only where the pattern matches.
func regexpExtract(call *Expr, re *javaregex.Regexp) (Kernel, error) {
	for group := range re.Groups() + 1 {
		if wanted := call.Args[2]; re.CheckGroup(group) != nil && (!wanted.IsConstant() || wanted.Value.Ints[0] == int64(group)) {
			return nil, re.CheckGroup(group)
		}
	}
	all, n := call.Type.Kind == vector.KindList, 1
	if all {
		n = -1
	}
	return withMatches(re, n, func(out *vector.Vector, args []*vector.Vector, i int, matches []int) error {
		group, parts, first := int(args[2].Ints[i]), out, 0
		if len(matches) > 0 && (group < 0 || group > re.Groups()) {
			return fmt.Errorf("the pattern has no group %d; it has %d (INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX)", group, re.Groups())
		} else if all {
			parts, first = out.Elems, out.Elems.Len()
		}
		parts.Borrow(args[0].Bytes)
		for match := range slices.Chunk(matches, matchSize(re)) {
			if out.Spans[i] = within(args[0].Spans[i], max(match[2*group], 0), max(match[2*group+1], 0)); all {
				parts.Spans = append(parts.Spans, out.Spans[i])
				out.Spans[i] = vector.Span{Start: uint32(first), End: uint32(len(parts.Spans))}
			}
		}
		return nil
	}), nil
}

func canReplace(re *javaregex.Regexp, replacement *vector.Vector) bool {
	_, err := re.Replacement(replacement.StringAt(0))
	return err == nil
}

func within(whole vector.Span, from, to int) vector.Span {
	return vector.Span{Start: whole.Start + uint32(from), End: whole.Start + uint32(to)}
}

// regexpReplace takes the text, the pattern, the replacement, and where to start.
func regexpReplace(call *Expr, re *javaregex.Regexp) (Kernel, error) {
	var template string
	replacement, invalid := re.Replacement(template)
	use := func(text string) {
		template = strings.Clone(text)
		replacement, invalid = re.Replacement(template)
	}
	if call.Args[2].IsConstant() {
		if use(call.Args[2].Value.StringAt(0)); ast.IsUnsupported(invalid) {
			return nil, invalid
		}
	}
	return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
		text, skipped := args[0].StringAt(i), characters.after(args[0].BytesAt(i), args[3].Ints[i]-1)
		if skipped == len(text) && args[3].Ints[i] > 1 {
			return append(dst, text...), nil
		}
		dst, text = append(dst, text[:skipped]...), text[skipped:]
		matches, err := re.Find(text, -1)
		if len(matches) == 0 {
			return append(dst, text...), err
		} else if template != args[2].StringAt(i) {
			use(args[2].StringAt(i))
		}
		from := 0
		for match := range slices.Chunk(matches, matchSize(re)) {
			if dst, from = replacement.Append(append(dst, text[from:match[0]]...), text, match), match[1]; len(dst) > maxBatchText {
				break
			}
		}
		return append(dst, text[from:]...), cmp.Or(err, invalid)
	}), nil
}

func split(re *javaregex.Regexp) Kernel {
	var ends [][2]int
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) (err error) {
		parts, first := out.Elems, len(out.Elems.Spans)
		parts.Borrow(args[0].Bytes)
		ends, err = re.Split(ends[:0], args[0].StringAt(i), int(args[2].Ints[i]))
		for _, part := range ends {
			parts.Spans = append(parts.Spans, within(args[0].Spans[i], part[0], part[1]))
		}
		out.Spans[i] = vector.Span{Start: uint32(first), End: uint32(len(parts.Spans))}
		return err
	})
}
