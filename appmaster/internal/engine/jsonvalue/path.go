package jsonvalue

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

// Path picks values out of JSON, as get_json_object does.
type Path []step

// step is a key if it has one, or else an index.
type step struct {
	key   string
	index int
}

const everyElement = -1

var pathStep = regexp.MustCompile(`^(?:\.\s*([^.\[\s][^.\[]*)|\s*\['\s*([^'\s][^']*)'\]|\[(?:(\*)|\s*(\d+))\])`)

// ParsePath reads a path such as $.users[*]['first name']. It returns false for one that can match nothing, which as in
// Spark includes one with a wildcard for keys.
func ParsePath(text string) (path Path, ok bool) {
	text, ok = strings.CutPrefix(text, "$")
	for ok && strings.TrimSpace(text) != "" {
		match := pathStep.FindStringSubmatch(text)
		if match == nil || strings.HasPrefix(match[0], ".*") || strings.TrimSpace(match[0]) == "['*']" {
			return nil, false
		}
		index, _ := strconv.Atoi(match[4])
		if match[3] != "" {
			index = everyElement
		}
		path, text = append(path, step{strings.Clone(match[1] + match[2]), index}), text[len(match[0]):]
	}
	return path, ok
}

func (p Path) startsWithEvery() bool { return len(p) > 0 && p[0] == step{index: everyElement} }

// style says how a match is written.
type style uint8

const (
	bare      style = iota // a string has no quotes
	inArray                // as JSON
	flattened              // an array gives its elements
)

// picker writes the matches of a path.
type picker struct {
	text, out []byte
	start     int // of this result in out
}

// Append appends what the path finds in a document, and reports whether there was any.
func (p Path) Append(dst []byte, d *Document) ([]byte, bool) {
	k := picker{d.Text, dst, len(dst)}
	if !k.pick(d.Start, p, bare) {
		return k.out[:len(dst)], false
	}
	return k.out, true
}

func (k *picker) separate() {
	if len(k.out) > k.start && k.out[len(k.out)-1] != '[' {
		k.out = append(k.out, ',')
	}
}

func (k *picker) pick(at int, path Path, s style) (found bool) {
	switch first := k.text[at]; {
	case len(path) == 0 && first == '[' && s == flattened:
		return k.each(at, nil, s) > 0
	case len(path) == 0 && s == bare:
		k.out = AppendBare(k.out, k.text, at)
		return true
	case len(path) == 0:
		k.separate()
		k.out = AppendRewritten(k.out, k.text, at, SkipValue(k.text, at, 0))
		return true
	case path[0].key != "" && first == '{':
		EachMember(k.text, at, func(key []byte, value int) bool {
			found = IsKey(key, path[0].key) && k.text[value] != 'n' && k.pick(value, path[1:], s)
			return !found
		})
		return found
	case path[0].key != "" || first != '[':
		return false
	case path.startsWithEvery():
		return k.every(at, path[1:], s)
	}
	if path[1:].startsWithEvery() {
		s = inArray
	}
	left := path[0].index
	EachItem(k.text, at, func(at int) int {
		if left--; left >= 0 {
			return SkipValue(k.text, at, 0)
		}
		found = k.pick(at, path[1:], s)
		return -1
	})
	return found
}

// each picks from all elements of an array, and counts those that match.
func (k *picker) each(at int, path Path, s style) (matches int) {
	EachItem(k.text, at, func(at int) int {
		if k.pick(at, path, s) {
			matches++
		}
		return SkipValue(k.text, at, 0)
	})
	return matches
}

// every makes an array of the matches in an array's elements. The outermost wildcard gives a lone match as it is.
func (k *picker) every(at int, path Path, s style) bool {
	before, outermost := len(k.out), s != inArray
	if path.startsWithEvery() {
		path, s, outermost = path[1:], flattened, false
	}
	k.separate()
	opening := len(k.out)
	k.out = append(k.out, '[')
	matches := k.each(at, path, max(s, inArray))
	switch {
	case !outermost || matches > 1:
		k.out = append(k.out, ']')
	case matches == 1:
		k.out = append(k.out[:opening], k.out[opening+1:]...)
	default:
		k.out = k.out[:before]
	}
	return matches > 0
}

// EachMember shows visit each key of an object that has been checked, as it is written, until visit returns false.
func EachMember(text []byte, at int, visit func(key []byte, value int) bool) {
	EachItem(text, at, func(at int) int {
		key, value := SkipKey(text, at)
		if !visit(key, value) {
			return -1
		}
		return SkipValue(text, value, 0)
	})
}

// IsKey reports whether a key, as it is written, is a name.
func IsKey(key []byte, name string) bool {
	if bytes.IndexByte(key, '\\') >= 0 {
		key = AppendUnescaped(nil, key)
	}
	return string(key) == name
}

// AppendBare appends the text of the string at an offset, or any other value as JSON.
func AppendBare(dst, text []byte, at int) []byte {
	end := SkipValue(text, at, 0)
	if text[at] == '"' {
		return AppendUnescaped(dst, text[at+1:end-1])
	}
	return AppendRewritten(dst, text, at, end)
}
