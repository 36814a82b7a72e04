package jsonvalue

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Salvage is for a text that Read has refused. It makes the document what Spark keeps of it as a value of a type, and
// returns false if that is nothing.
//
// Spark takes a mistake within a field, such as the None in {"a":1,"b":{"c":None}}, for a value of the wrong type. It
// drops the field and reads on from there, which may fail again or may seem to end the object. So this walks the tokens
// as Spark does, and copies the values that it gets. asBytes says that Spark wouldn't decode the text first.
func (d *Document) Salvage(text []byte, t vector.Type, asBytes bool) bool {
	s := salvager{tokens: tokens{text: d.Text, open: []level{{}}, asBytes: asBytes}}
	s.singleQuoted = func(at int) bool { return text[d.Origins[at]] == '\'' }
	if !s.next() || s.token != '{' && s.token != '[' || !s.value(t) {
		return false
	}
	s.add('\n')
	d.Text, d.Origins = s.out, vector.Gather(nil, d.Origins, s.from)
	return d.scan()
}

// tokens walks a text, and can go on after a mistake. A token is known by its first byte, or is ':' for a key or 0 for none.
type tokens struct {
	text           []byte
	at, start      int // start is of the last value
	token, pending byte
	key            []byte // with its quotes
	unread         bool   // of the last string, only the opening quote has been
	open           []level

	asBytes      bool              // a wrong word takes the next character with it
	singleQuoted func(at int) bool // such a string is read at once
}

type level struct {
	closing byte
	items   int
}

// char takes the next character that is no space, or returns 0.
func (t *tokens) char() byte {
	if t.at = SkipSpace(t.text, t.at); t.at == len(t.text)-1 {
		return 0
	}
	t.at++
	return t.text[t.at-1]
}

// next reads a key together with the start of its value. It returns false at a mistake.
func (t *tokens) next() bool {
	if t.token == ':' {
		t.enter(t.pending)
		return true
	} else if !t.finishString() {
		return false
	}
	c, in := t.char(), &t.open[len(t.open)-1]
	if c == ']' || c == '}' {
		if c != in.closing {
			return false
		}
		t.token, t.open = c, t.open[:len(t.open)-1]
		return true
	}
	if in.items++; in.items > 1 && in.closing != 0 {
		if c != ',' {
			return false
		}
		c = t.char()
	}
	if in.closing != '}' {
		return t.startValue(c) && t.enter(c)
	}
	start := t.at - 1
	if t.unread = c == '"'; !t.unread || !t.finishString() {
		return false
	}
	if t.token, t.key, t.pending = ':', t.text[start:t.at], 0; t.char() != ':' {
		return false
	}
	if c = t.char(); t.startValue(c) {
		t.pending = c
	}
	return t.pending != 0
}

func (t *tokens) enter(token byte) bool {
	if t.token = token; token == '[' || token == '{' {
		t.open = append(t.open, level{closing: token + (']' - '[')})
	}
	return true
}

func (t *tokens) startValue(c byte) bool {
	if t.start, t.unread = t.at-1, c == '"'; strings.IndexByte(`"[{`, c) >= 0 || c == 0 {
		if t.unread && t.singleQuoted(t.start) {
			return t.finishString()
		}
		return c != 0
	}
	end := SkipValue(t.text, t.start, 0)
	isWord := c > '9' && inWord(c)
	for isWord && inWord(t.text[t.at]) {
		t.at++
	}
	if end < t.at || c == '0' && t.text[t.at]-'0' <= 9 {
		t.at = min(t.at+vector.Bit(isWord && t.asBytes), len(t.text)-1)
		return false
	}
	t.at = end
	return true
}

func (t *tokens) finishString() bool {
	for t.unread && t.at < len(t.text)-1 {
		c := t.text[t.at]
		switch t.at++; {
		case c == '"' || c < ' ':
			t.unread = false
			return c == '"'
		case c == '\\' && t.at < len(t.text)-1:
			if t.at++; escapes[t.text[t.at-1]] == 0 && hexEscape(t.text[t.at-2:]) < 0 {
				t.unread = false
				return false
			}
		}
	}
	return !t.unread
}

// skipChildren moves from an opening bracket to its closing one.
func (t *tokens) skipChildren() bool {
	for depth := vector.Bit(t.token == '[' || t.token == '{'); depth > 0; {
		if !t.next() || t.token == 0 {
			return false
		}
		depth += vector.Bit(t.token == '[' || t.token == '{') - vector.Bit(t.token == ']' || t.token == '}')
	}
	return true
}

type salvager struct {
	tokens
	out      []byte
	from     []int32 // for each byte of out, its offset in text, or where the last value ended
	valueEnd int
}

func (s *salvager) add(text ...byte) {
	s.out, s.from = append(s.out, text...), s.from[:len(s.out)]
	for range text {
		s.from = append(s.from, int32(s.valueEnd))
	}
}

// value copies the value at the token.
func (s *salvager) value(t vector.Type) bool {
	switch start := s.start; {
	case s.token == '[' && t.Kind == vector.KindList:
		return s.items(']', func() bool { return s.value(*t.Elem) })
	case s.token == '{' && t.Layout() == vector.LayoutFields:
		whole := true
		return s.items('}', func() bool { return s.member(t, &whole) }) && (whole || t.Kind == vector.KindStruct)
	case s.token == 0 || s.token == 'n':
		s.add([]byte("null")...)
		return true
	case s.token == ']' || s.token == '}' || t.IsNested(), t.Kind != vector.KindString && (s.token == '[' || s.token == '{'):
		return false
	case !s.finishString() || !s.skipChildren():
		return false
	default:
		s.from = append(s.from[:len(s.out)], vector.Sequence(nil, start, s.at)...)
		s.out, s.valueEnd = append(s.out, s.text[start:s.at]...), s.at
		return true
	}
}

func (s *salvager) items(closing byte, item func() bool) bool {
	s.add(s.token)
	for first := len(s.out); s.next(); {
		before := len(s.out)
		if s.token == closing || s.token == 0 {
			if before > first {
				s.out[before-1] = closing // in place of the comma
			} else {
				s.add(closing)
			}
			return true
		} else if !item() {
			return false
		} else if len(s.out) > before {
			s.add(',')
		}
	}
	return false
}

// member leaves out a value that can't be read, and then clears whole.
func (s *salvager) member(t vector.Type, whole *bool) bool {
	at, before := 1, len(s.out)
	if s.token != ':' {
		at = -1
	} else if t.Kind == vector.KindStruct {
		at = slices.IndexFunc(t.Fields(), func(f vector.Field) bool { return IsKey(s.key[1:len(s.key)-1], f.Name) })
	}
	if at >= 0 {
		s.add(s.key...)
		s.add(':')
		if s.next(); s.value(t.Fields()[at].Type) {
			return true
		}
	}
	s.out, *whole = s.out[:before], false
	return s.skipChildren()
}
