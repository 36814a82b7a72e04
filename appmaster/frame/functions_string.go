package frame

import (
	"fmt"
	"math"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Like matches SQL's pattern, in which % is any text, _ is any character, and \ makes the next of those literal.
func (c Column) Like(pattern string) Column { return call("like", c, Lit(pattern)) }

// RLike reports whether a regular expression matches anywhere in the string.
func (c Column) RLike(pattern string) Column { return callRegexp("rlike", c, Lit(pattern)) }

// StartsWith tests for a prefix, which is a string or a Column.
func (c Column) StartsWith(prefix any) Column { return call("startswith", c, Lit(prefix)) }

// EndsWith tests for a suffix, which is a string or a Column.
func (c Column) EndsWith(suffix any) Column { return call("endswith", c, Lit(suffix)) }

// Contains tests for a part, which is a string or a Column.
func (c Column) Contains(part any) Column { return call("contains", c, Lit(part)) }

// Substr is [Substring] as a method.
func (c Column) Substr(start, length any) Column { return Substring(c, start, length) }

// Substring takes up to length characters from start on. A negative start counts from the end.
func Substring(c, start, length any) Column {
	return call("substring", col(c), Lit(start), Lit(length))
}

// SubstringFrom takes all characters from start on.
func SubstringFrom(c, start any) Column { return Substring(c, start, math.MaxInt32) }

// Upper converts to upper case by Unicode's full mapping, so ß becomes SS.
func Upper(c any) Column { return call("upper", col(c)) }

// Lower converts to lower case.
func Lower(c any) Column { return call("lower", col(c)) }

// Trim removes spaces from both ends.
func Trim(c any) Column { return call("trim", col(c)) }

// LTrim removes spaces from the start.
func LTrim(c any) Column { return call("ltrim", col(c)) }

// RTrim removes spaces from the end.
func RTrim(c any) Column { return call("rtrim", col(c)) }

// Length counts a string's characters, or a binary's bytes.
func Length(c any) Column { return call("length", col(c)) }

// Instr is the position at which part first occurs, or 0.
func Instr(c, part any) Column { return call("instr", col(c), Lit(part)) }

// Concat joins strings, or lists. It is null if any is.
func Concat(cs ...any) Column { return call("concat", cols(cs)...) }

// ConcatWS joins strings, and the elements of lists, with a separator between them. It leaves out nulls.
func ConcatWS(separator string, cs ...any) Column {
	return call("concat_ws", append([]Column{Lit(separator)}, cols(cs)...)...)
}

// Replace replaces each occurrence of a text.
func Replace(c, old, replacement any) Column {
	return call("replace", col(c), Lit(old), Lit(replacement))
}

// LPad makes a string of exactly that length, by repeating pad before it or by cutting off its end.
func LPad(c, length, pad any) Column { return call("lpad", col(c), Lit(length), Lit(pad)) }

// RPad is [LPad] with the padding after the string.
func RPad(c, length, pad any) Column { return call("rpad", col(c), Lit(length), Lit(pad)) }

// Split makes a list of the parts between the matches of a regular expression.
func Split(c any, pattern string) Column { return callRegexp("split", col(c), Lit(pattern)) }

// RegexpExtract is a group of the first match (0 is the whole match), or the empty string.
func RegexpExtract(c any, pattern string, group int) Column {
	return callRegexp("regexp_extract", col(c), Lit(pattern), Lit(group))
}

// RegexpReplace replaces each match. In the replacement, $1 is the match's first group and \$ is a dollar.
func RegexpReplace(c any, pattern string, replacement any) Column {
	return callRegexp("regexp_replace", col(c), Lit(pattern), Lit(replacement))
}

// InitCap puts the first letter of each word, after a space, in upper case, and the others in lower.
func InitCap(c any) Column { return call("initcap", col(c)) }

// Reverse has a string's characters, or a list's elements, from last to first.
func Reverse(c any) Column { return call("reverse", col(c)) }

// Repeat has a string n times over.
func Repeat(c, n any) Column { return call("repeat", col(c), col(n)) }

// Translate replaces each character of from with the one at its place in to, or removes it if to is too short.
func Translate(c any, from, to string) Column { return call("translate", col(c), Lit(from), Lit(to)) }

// SubstringIndex is what comes before the nth delimiter, or for a negative n, after the nth from the end.
func SubstringIndex(c any, delimiter string, n int) Column {
	return call("substring_index", col(c), Lit(delimiter), Lit(n))
}

// GetJSONObject is what a path such as $.user.tags[0] leads to in a string of JSON: a string's content, or any other
// value as JSON with no spaces. It is null if there is none, or if the JSON is malformed.
func GetJSONObject(c any, path string) Column { return call("get_json_object", col(c), Lit(path)) }

// MD5 is the digest of a string or binary, in hex.
func MD5(c any) Column { return call("md5", col(c)) }

// SHA1 is the digest of a string or binary, in hex.
func SHA1(c any) Column { return call("sha1", col(c)) }

// SHA2 is the digest of 224, 256, 384 or 512 bits, in hex.
func SHA2(c any, bits int) Column {
	return callAs(fmt.Sprintf("sha%d(%v)", bits, col(c)), "sha2", col(c), Lit(bits))
}

// Base64 encodes a string or binary. As in Spark, CR LF comes between lines of 76 characters.
func Base64(c any) Column { return call("base64", col(c)) }

// callRegexp calls a function whose pattern is in Go's syntax. In [Expr] and SQL, patterns are Java's.
func callRegexp(name string, args ...Column) Column {
	return callAs(name+"("+list(args)+")", expr.GoSyntax+name, args...)
}
