package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// The functions of maps. Package function builds all others of these and of those of lists.
const (
	OpLookup     = "lookup" // the value of a key, or null
	OpMapKeys    = "map_keys"
	OpMapValues  = "map_values"
	OpMapEntries = "map_entries"
	OpMapOf      = "map_from_entries"
	OpAsMap      = "as_map"      // OpMapOf for keys that are known to be distinct
	OpMapOfLast  = "map_of_last" // OpMapOf where a key may repeat: it has its first place, and its last value
	OpZipMaps    = "zip_maps"    // a list of each key of two maps, with its value in the first and in the second
)

func init() {
	register(OpLookup, function{bind: onMap(bindLookup), total: true, kernel: picks(func(_ Mode, args []*vector.Vector, i int) (int, error) {
		return search(args[0].Fields[0], args[0].Spans[i], args[1], i), nil
	})})
	for k, name := range []string{OpMapKeys, OpMapValues} {
		bind := func(_ Mode, t vector.Type, _ []*Expr) (vector.Type, error) {
			return vector.List(t.Fields()[k].Type), nil
		}
		registerTotal(name, onMap(bind), func(out *vector.Vector, args []*vector.Vector) error {
			out.BorrowChildren(args[0].Fields[k])
			copy(out.Spans, args[0].Spans)
			return nil
		})
	}
	register(OpMapEntries, function{kernel: mapEntries, total: true, bind: onMap(func(_ Mode, t vector.Type, _ []*Expr) (vector.Type, error) {
		return vector.List(vector.Struct(t.Fields()...)), nil
	})})
	register(OpMapOf, function{bind: onList(bindMapOf), kernel: mapOf})
	register(OpMapOfLast, function{bind: onList(bindMapOf), kernel: mapOf})
	register(OpAsMap, function{bind: onList(bindMapOf), kernel: mapOf, total: true})
	register(OpZipMaps, function{bind: onMap(bindZipMaps), kernel: zipMaps, total: true})
}

func onMap(bind func(m Mode, t vector.Type, args []*Expr) (vector.Type, error)) binder {
	return on(vector.KindMap, bind)
}

func bindLookup(m Mode, t vector.Type, args []*Expr) (vector.Type, error) {
	return takes(t.Fields()[1].Type, t, t.Fields()[0].Type)(m, args)
}

func mapEntries(*Expr) Kernel {
	var rows []int32
	return func(out *vector.Vector, args []*vector.Vector) (err error) {
		rows, err = packEntries(rows, out, args[0])
		out.Elems.Resize(len(rows))
		out.Elems.BorrowChildren(args[0].Fields...)
		for j, row := range rows {
			out.Elems.Spans[j] = vector.Span{Start: uint32(row), End: uint32(row + 1)}
		}
		return err
	}
}

func bindMapOf(_ Mode, list vector.Type, _ []*Expr) (vector.Type, error) {
	fields := list.Elem.Fields()
	switch {
	case list.Elem.Kind != vector.KindStruct || len(fields) != 2:
		return list, errors.New("it takes an array of structs with two fields (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)")
	case fields[0].Type.Has(vector.KindMap):
		return list, fmt.Errorf("the keys of a map can't have type %v, or any other with a map in it (DATATYPE_MISMATCH.INVALID_MAP_KEY_TYPE)", fields[0].Type)
	}
	return vector.Map(fields[0].Type, fields[1].Type), nil
}

func mapOf(call *Expr) Kernel {
	var rows []int32
	return func(out *vector.Vector, args []*vector.Vector) (err error) {
		entries := args[0].Elems
		rows, err = arrange(rows, out, args, func(rows []int32, out *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
			span := args[0].Spans[i]
			if hasNull(entries, span) {
				out.SetNull(i)
				return rows, nil
			}
			for _, entry := range entries.Spans[span.Start:span.End] {
				rows = append(rows, int32(entry.Start))
			}
			return rows, nil
		})
		if err == nil && call.Op == OpMapOfLast {
			rows = keepLast(rows, out.Spans, entries.Fields[0])
		}
		for k, child := range out.Fields {
			child.Take(entries.Fields[k], rows)
		}
		for i := range out.Fields[0].Floats {
			out.Fields[0].Floats[i] += 0 // a key is never -0.0
		}
		for i := 0; i < out.Len() && err == nil && call.Op != OpAsMap; i++ {
			rows, err = checkKeys(rows, out, i)
		}
		return err
	}
}

// keepLast drops, in place, the entries whose key an earlier one has, and puts the last of each key in its first's place.
func keepLast(rows []int32, spans []vector.Span, keys *vector.Vector) []int32 {
	var places []int32
	for _, span := range spans {
		compare := func(a, b int32) int { return vector.Compare(keys, int(rows[a]), keys, int(rows[b])) }
		places = appendSpan(places[:0], span)
		slices.SortStableFunc(places, compare)
		for j := len(places) - 1; j > 0; j-- {
			if earlier, later := places[j-1], places[j]; compare(earlier, later) == 0 {
				rows[earlier], rows[later] = rows[later], none
			}
		}
	}
	kept := rows[:0]
	for i, span := range spans {
		spans[i].Start = uint32(len(kept))
		kept = append(kept, slices.DeleteFunc(rows[span.Start:span.End], func(row int32) bool { return row == none })...)
		spans[i].End = uint32(len(kept))
	}
	return kept
}

func checkKeys(buffer []int32, maps *vector.Vector, i int) ([]int32, error) {
	keys, rows := maps.Fields[0], maps.SortedEntries(buffer, i)
	for j, row := range rows {
		if keys.IsNull(int(row)) {
			return rows, errors.New("a key of a map can't be null (NULL_MAP_KEY)")
		} else if j > 0 && vector.Compare(keys, int(rows[j-1]), keys, int(row)) == 0 {
			return rows, fmt.Errorf("a map has the key %s twice (DUPLICATED_MAP_KEY); to keep the last, set spark.sql.mapKeyDedupPolicy to LAST_WIN", describe(keys, int(row)))
		}
	}
	return rows, nil
}

func bindZipMaps(m Mode, t vector.Type, args []*Expr) (vector.Type, error) {
	if err := CheckKind(args[1], vector.KindMap); err != nil {
		return t, err
	}
	first, second := t.Children(), args[1].Type.Children()
	key, err := m.CommonType(first[0], second[0])
	if err != nil {
		return t, err
	}
	entry := structOf([]string{"key", "first", "second"}, []vector.Type{key, first[1], second[1]})
	return takes(vector.List(entry), vector.Map(key, first[1]), vector.Map(key, second[1]))(m, args)
}

// zipMaps has the keys of the first map, and then those that only the second has.
func zipMaps(*Expr) Kernel {
	var (
		firsts, seconds []int32
		known           members
	)
	return func(out *vector.Vector, args []*vector.Vector) (err error) {
		a, b, keys := args[0].Fields, args[1].Fields, out.Elems.Fields[0]
		seconds = seconds[:0]
		firsts, err = arrange(firsts, out, args, func(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
			own, other := args[0].Spans[i], args[1].Spans[i]
			known.reset(b[0], other)
			for row := int32(own.Start); row < int32(own.End); row++ {
				rows, seconds = append(rows, row), append(seconds, known.find(a[0], row))
				keys.AppendRow(a[0], int(row))
			}
			known.reset(a[0], own)
			for row := int32(other.Start); row < int32(other.End); row++ {
				if known.find(b[0], row) == none {
					rows, seconds = append(rows, none), append(seconds, row)
					keys.AppendRow(b[0], int(row))
				}
			}
			return rows, nil
		})
		out.Elems.Fields[1].TakeOrNull(a[1], firsts)
		out.Elems.Fields[2].TakeOrNull(b[1], seconds)
		out.Elems.Spans = vector.Sized(out.Elems.Spans, len(firsts))
		numberStructs(out.Elems)
		return err
	}
}
