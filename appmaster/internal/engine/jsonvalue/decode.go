package jsonvalue

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// Decoder adds JSON values to vectors. It keeps buffers, so each goroutine needs its own.
//
// An object is a struct or a map, and any value can be a string, which then holds its JSON. Keys that a struct lacks are
// skipped. What isn't of its type becomes null, as in Spark: in a struct just that field, in a list or a map the whole.
type Decoder struct {
	Zone *time.Location // of a timestamp that has no offset; nil is UTC
	// IgnoreCase matches keys to a struct's fields in any case.
	IgnoreCase bool
	// Source, for a Decoder that follows Rules, finds the text that a value was written as, which is then what a string gets.
	// Without it, the value is written again.
	Source func(start, end int) []byte

	rules     *Rules
	parser    *textvalue.Parser
	text      []byte
	mismatch  *Mismatch
	padded    []byte
	unescaped []byte
	starts    []int // a stack: where the values of the open structs' fields, or of the open maps' keys, are
	positions map[*vector.Schema]map[string]int
}

// A Mismatch is a value that isn't of its type, or a key that an object has twice, of which the last counts.
type Mismatch struct {
	Start, End int // of the value or the key, in the text
	Type       vector.Type
	Repeated   bool
}

func (m *Mismatch) Error() string {
	if m.Repeated {
		return "an object has a key twice"
	}
	return fmt.Sprintf("a value is not of type %v", m.Type)
}

// Append adds exactly one row to v, from any text. The error is ErrMalformed, after which that row is null, or a *Mismatch.
func (d *Decoder) Append(v *vector.Vector, text []byte) error {
	d.padded = append(append(d.padded[:0], text...), '\n')
	start := SkipSpace(d.padded, 0)
	end := SkipValue(d.padded, start, 0)
	if end < 0 || SkipSpace(d.padded, end) != len(text) {
		v.AppendNull()
		return ErrMalformed
	}
	if mismatch := d.AppendChecked(v, d.padded, start, end); mismatch != nil {
		return mismatch
	}
	return nil
}

// ErrMalformed is the error for text that isn't one JSON value.
var ErrMalformed = errors.New("the text is not JSON")

// AppendChecked is Append for text[start:end], which SkipValue has passed. It returns the first mismatch, if any.
func (d *Decoder) AppendChecked(v *vector.Vector, text []byte, start, end int) *Mismatch {
	d.text, d.mismatch = text, nil
	d.value(v, start, end)
	return d.mismatch
}

func (d *Decoder) note(m Mismatch) {
	if d.mismatch == nil && (d.rules == nil || !m.Repeated) {
		d.mismatch = new(m)
	}
}

// value adds one row, and returns false if that is a null in place of something else.
func (d *Decoder) value(v *vector.Vector, start, end int) bool {
	switch kind, first := v.Type.Kind, d.text[start]; {
	case first == 'n':
		v.AppendNull()
		return true
	case kind == vector.KindList && first == '[':
		return d.list(v, start)
	case kind == vector.KindMap && first == '{':
		return d.entries(v, start)
	case kind == vector.KindStruct && first == '{':
		d.fields(v, start)
		return true
	case v.Type.IsNested():
		v.AppendNull()
	case d.rules == nil && d.scalar(v, d.text[start:end]), d.rules != nil && d.byToken(v, start, end):
		return true
	}
	d.note(Mismatch{Start: start, End: end, Type: v.Type})
	return false
}

// valueAt is value where the end isn't known yet.
func (d *Decoder) valueAt(v *vector.Vector, start int) bool {
	if first := d.text[start]; v.Type.Kind == vector.KindList && first == '[' || v.Type.Layout() == vector.LayoutFields && first == '{' {
		return d.value(v, start, start)
	}
	return d.value(v, start, SkipValue(d.text, start, 0))
}

// endUnless ends a list or a map, as a null if it is not whole.
func endUnless(v *vector.Vector, first int, whole bool) bool {
	if v.EndValue(first); !whole {
		v.SetNull(v.Len() - 1)
	}
	return whole
}

func (d *Decoder) list(v *vector.Vector, at int) bool {
	first, whole := v.Elems.Len(), true
	EachItem(d.text, at, func(at int) int {
		end := SkipValue(d.text, at, 0)
		whole = d.value(v.Elems, at, end) && whole
		return end
	})
	return endUnless(v, first, whole)
}

func (d *Decoder) fields(v *vector.Vector, at int) {
	base, usual := len(d.starts), 0
	d.starts = vector.Extended(d.starts, base+len(v.Fields))
	EachItem(d.text, at, func(at int) int {
		key, value := SkipKey(d.text, at)
		if i := d.position(v.Type.Members, d.unescape(key), usual); i >= 0 {
			if d.starts[base+i] != 0 {
				d.note(Mismatch{Start: at, End: at + len(key) + 2, Repeated: true})
			}
			d.starts[base+i], usual = value, i+1
		}
		return SkipValue(d.text, value, 0)
	})
	for i, field := range v.Fields {
		if start := d.starts[base+i]; start == 0 {
			field.AppendNull()
		} else {
			d.valueAt(field, start)
		}
	}
	d.starts = d.starts[:base]
	v.EndStruct()
}

// position finds the field for a key, or returns -1.
func (d *Decoder) position(fields *vector.Schema, key []byte, usual int) int {
	if usual < len(*fields) && (*fields)[usual].Name == string(key) {
		return usual
	}
	positions := d.positions[fields]
	if positions == nil {
		positions = map[string]int{}
		for i, field := range *fields {
			if positions[field.Name] = i; d.IgnoreCase {
				positions[strings.ToLower(field.Name)] = i
			}
		}
		if d.positions == nil {
			d.positions = map[*vector.Schema]map[string]int{}
		}
		d.positions[fields] = positions
	}
	i, ok := positions[string(key)]
	if !ok && d.IgnoreCase {
		i, ok = positions[strings.ToLower(string(key))]
	}
	if !ok {
		return -1
	}
	return i
}

func (d *Decoder) entries(v *vector.Vector, at int) bool {
	keys, base, first, whole := v.Fields[0], len(d.starts), v.ChildLen(), true
	seen := keySet{keys: keys, first: first}
	EachItem(d.text, at, func(at int) int {
		key, value := SkipKey(d.text, at)
		mismatch := Mismatch{Start: at, End: at + len(key) + 2, Type: keys.Type}
		if entry, ok := seen.add(d, d.unescape(key)); !ok {
			whole = false
			d.note(mismatch)
		} else if base+entry == len(d.starts) {
			d.starts = append(d.starts, value)
		} else {
			d.starts[base+entry], mismatch.Repeated = value, true
			d.note(mismatch)
		}
		return SkipValue(d.text, value, 0)
	})
	for i := base; i < len(d.starts); i++ {
		whole = d.valueAt(v.Fields[1], d.starts[i]) && whole
	}
	d.starts = d.starts[:base]
	return endUnless(v, first, whole)
}

// keySet keeps the keys of one map distinct.
type keySet struct {
	keys    *vector.Vector
	first   int
	parsed  *vector.Vector // for a key that is no string
	entries map[string]int // once there are many, or they are no strings
}

// add appends a key unless the map has it, and returns its place in the map.
func (s *keySet) add(d *Decoder, text []byte) (entry int, ok bool) {
	const few = 16
	n := s.keys.Len() - s.first
	if s.keys.Type.Kind == vector.KindString && n < few {
		for entry < n && !bytes.Equal(s.keys.BytesAt(s.first+entry), text) {
			entry++
		}
		if entry == n {
			s.keys.AppendBytes(text)
		}
		return entry, true
	}
	if s.entries == nil {
		s.entries, s.parsed = map[string]int{}, vector.New(s.keys.Type)
		for i := range n {
			s.entries[string(s.keys.BytesAt(s.first+i))] = i
		}
	}
	if s.parsed.Reset(); !d.parse(s.parsed, text) {
		return 0, false
	}
	canonical := string(s.parsed.AppendText(nil, 0))
	if entry, ok = s.entries[canonical]; !ok {
		entry, s.entries[canonical] = n, n
		s.keys.AppendRow(s.parsed, 0)
	}
	return entry, true
}

// unescape returns the inside of a string as plain text, valid until the next call.
func (d *Decoder) unescape(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	d.unescaped = AppendUnescaped(d.unescaped[:0], text)
	return d.unescaped
}

// scalar adds a row to a vector that isn't nested, which is null if it returns false.
func (d *Decoder) scalar(v *vector.Vector, text []byte) bool {
	if text[0] == '"' {
		text = d.unescape(text[1 : len(text)-1])
	}
	ok := d.parse(v, text)
	if !ok {
		v.AppendNull()
	}
	return ok
}

func (d *Decoder) parse(v *vector.Vector, text []byte) bool {
	switch v.Type.Kind {
	case vector.KindBinary:
		decoded, err := base64.StdEncoding.AppendDecode(nil, text)
		return err == nil && v.AppendParsed(decoded)
	case vector.KindTimestamp:
		at, zoned, ok := vector.ParseClock(bytes.TrimSpace(text))
		if ok && zoned {
			v.AppendInt(at)
		} else if ok {
			v.AppendInt(vector.FromClock(at, d.Zone))
		}
		return ok
	default:
		return v.AppendParsed(text)
	}
}
