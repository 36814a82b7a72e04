package govalue

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func (p places) value(t reflect.Type, i int) reflect.Value {
	return reflect.NewAt(t, unsafe.Pointer(at[byte](p, i))).Elem()
}

func placesIn(slice reflect.Value, zone *time.Location) places {
	return places{slice.UnsafePointer(), slice.Type().Elem().Size(), slice.Len(), zone}
}

func newSlice(elem reflect.Type, n int) reflect.Value {
	return reflect.MakeSlice(reflect.SliceOf(elem), n, n)
}

// writes reports whether a tag may give c's values that type.
func (c codec) writes(t vector.Type) bool {
	if c.sqlType.Kind == vector.KindFloat && t.Kind == vector.KindDouble {
		return true
	}
	return c.readable(t).Equal(t) && sameFields(c.sqlType, t)
}

func sameFields(a, b vector.Type) bool {
	return slices.Equal(a.Fields().Names(), b.Fields().Names()) && slices.EqualFunc(a.Children(), b.Children(), sameFields)
}

// readChildren lets a list or a map read whatever the codecs of its children do.
func readChildren(own vector.Type, codecs ...codec) func(vector.Type) vector.Type {
	return func(column vector.Type) vector.Type {
		if column.Kind != own.Kind {
			return own
		}
		children := column.Children()
		for k, c := range codecs {
			children[k] = c.readable(children[k])
		}
		return column.WithChildren(children)
	}
}

// readEntries returns, as a slice of t, what the rows of v that aren't null have in one of its children.
func readEntries(v, child *vector.Vector, t reflect.Type, c codec, zone *time.Location) (reflect.Value, error) {
	spans := slices.Clone(v.Spans)
	for i, null := range v.Nulls {
		if null {
			spans[i] = vector.Span{}
		}
	}
	taken := &vector.Vector{Type: child.Type}
	taken.Take(child, vector.Elements(spans))
	all := newSlice(t, taken.Len())
	if c.checkNulls(taken) != nil {
		return all, errNullEntry
	}
	return all, c.read(taken, placesIn(all, zone))
}

var errNullEntry = errors.New("an entry is null")

func explainNull(err error, format string, args ...any) error {
	if errors.Is(err, errNullEntry) {
		return fmt.Errorf(format, args...)
	}
	return err
}

func lists(t reflect.Type, elem codec) codec {
	own := vector.List(elem.sqlType)
	return codec{
		sqlType: own, nullable: true, shares: true, reads: readChildren(own, elem),
		read: func(v *vector.Vector, p places) error {
			all, err := readEntries(v, v.Elems, t.Elem(), elem, p.zone)
			for i, from := 0, 0; i < p.n; i++ {
				if p.value(t, i).SetZero(); !v.IsNull(i) {
					to := from + v.Spans[i].Len()
					p.value(t, i).Set(all.Slice3(from, to, to))
					from = to
				}
			}
			return explainNull(err, "an element of a list is null; make the Go type []*%v", t.Elem())
		},
		write: func(v *vector.Vector, p places) error {
			for i := range p.n {
				list, start := p.value(t, i), v.Elems.Len()
				if list.IsNil() {
					v.AppendNull()
					continue
				}
				if err := elem.write(v.Elems, placesIn(list, nil)); err != nil {
					return err
				}
				v.EndValue(start)
			}
			return nil
		},
	}
}

func mapsOf(t reflect.Type, within []reflect.Type) (codec, error) {
	key, keyErr := codecOf(t.Key(), within...)
	value, err := codecOf(t.Elem(), within...)
	if err = cmp.Or(keyErr, err); err == nil && key.nullable {
		err = fmt.Errorf("no column can hold a %v, since a key can't be null", t)
	}
	own := vector.Map(key.sqlType, value.sqlType)
	return codec{
		sqlType: own, nullable: true, shares: true, reads: readChildren(own, key, value),
		read: func(v *vector.Vector, p places) error {
			keys, keyErr := readEntries(v, v.Fields[0], t.Key(), key, p.zone)
			values, err := readEntries(v, v.Fields[1], t.Elem(), value, p.zone)
			for i, entry := 0, 0; i < p.n; i++ {
				m := p.value(t, i)
				if m.SetZero(); v.IsNull(i) {
					continue
				}
				m.Set(reflect.MakeMapWithSize(t, v.Spans[i].Len()))
				for end := entry + v.Spans[i].Len(); entry < end; entry++ {
					m.SetMapIndex(keys.Index(entry), values.Index(entry))
				}
				if m.Len() < v.Spans[i].Len() && keyErr == nil {
					keyErr = fmt.Errorf("two keys of a map are the same as a %v; use another type", t.Key())
				}
			}
			return explainNull(cmp.Or(keyErr, err), "a value of a map is null; make the Go type map[%v]*%v", t.Key(), t.Elem())
		},
		write: func(v *vector.Vector, p places) error {
			unsorted := vector.New(v.Type)
			for i := range p.n {
				if p.value(t, i).IsNil() {
					v.AppendNull()
				} else if err := writeMap(v, unsorted, p.value(t, i), key, value); err != nil {
					return err
				}
			}
			return nil
		},
	}, err
}

// writeMap orders the entries by their keys, so that a task which is run again writes the same.
func writeMap(v, unsorted *vector.Vector, m reflect.Value, key, value codec) error {
	keys, values := newSlice(m.Type().Key(), m.Len()), newSlice(m.Type().Elem(), m.Len())
	for entry, j := m.MapRange(), 0; entry.Next(); j++ {
		keys.Index(j).SetIterKey(entry)
		values.Index(j).SetIterValue(entry)
	}
	unsorted.Reset()
	if err := cmp.Or(key.write(unsorted.Fields[0], placesIn(keys, nil)), value.write(unsorted.Fields[1], placesIn(values, nil))); err != nil {
		return err
	}
	unsorted.EndValue(0)
	rows, start, written := unsorted.SortedEntries([]int32{}, 0), v.ChildLen(), unsorted.Fields[0]
	for j := 1; j < len(rows); j++ {
		if vector.Compare(written, int(rows[j-1]), written, int(rows[j])) == 0 {
			return fmt.Errorf("a map has the key %s twice (DUPLICATED_MAP_KEY)", written.AppendText(nil, int(rows[j])))
		}
	}
	for k, field := range v.Fields {
		field.Append(unsorted.Fields[k], rows)
	}
	v.EndValue(start)
	return nil
}

// structsOf holds a Go struct in one column. It reads the fields that it has by their names, as a row reads columns.
func structsOf(t reflect.Type, within []reflect.Type) (codec, error) {
	m := &Mapping{IsStruct: true}
	if err := m.addFields(t, 0, within); err != nil {
		return codec{}, err
	} else if len(m.Fields) == 0 {
		return codec{}, fmt.Errorf("no column can hold a %v, which has no exported fields", t)
	}
	own := vector.Struct(m.Schema()...)
	return codec{
		sqlType: own, shares: m.HasReferences(),
		reads: func(column vector.Type) vector.Type {
			children, read := column.Children(), map[int]bool{}
			for _, f := range m.Fields {
				k := Match(column.Fields().Names(), f.Name)
				if column.Kind != vector.KindStruct || k < 0 || read[k] {
					return own
				}
				children[k], read[k] = f.Reads(children[k]), true
			}
			return column.WithChildren(children)
		},
		read: func(v *vector.Vector, p places) error {
			for _, f := range m.Fields {
				if err := readField(v, f, p.field(f.offset)); err != nil {
					return fmt.Errorf("%s: %w", f.goName, err)
				}
			}
			return nil
		},
		write: func(v *vector.Vector, p places) error {
			start := v.ChildLen()
			for k, f := range m.Fields {
				if err := f.codec.write(v.Fields[k], p.field(f.offset)); err != nil {
					return fmt.Errorf("%s: %w", f.goName, err)
				}
			}
			for row := range uint32(p.n) {
				v.Spans = append(v.Spans, vector.Span{Start: uint32(start) + row, End: uint32(start) + row + 1})
			}
			if v.HasNulls() {
				v.Nulls = vector.Extended(v.Nulls, v.Len())
			}
			return nil
		},
	}, nil
}

func readField(structs *vector.Vector, f Field, p places) error {
	k := Match(structs.Type.Fields().Names(), f.Name)
	values := vector.New(structs.Fields[k].Type)
	values.TakeField(structs, k, nil)
	for i, null := range values.Nulls {
		if null && !f.codec.nullable && !structs.IsNull(i) {
			return errNull
		}
	}
	return f.codec.read(values, p)
}

var plain = strings.NewReplacer("_", "", " ", "").Replace

// Match finds a Go field among names: exactly, in any case, or failing that without underscores and spaces. It returns -1 for none.
func Match(names []string, goName string) int {
	if at := slices.Index(names, goName); at >= 0 {
		return at
	}
	if at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, goName) }); at >= 0 {
		return at
	}
	return slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(plain(name), plain(goName)) })
}
