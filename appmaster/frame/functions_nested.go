package frame

import (
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
)

// How [DataFrame.Rows] gives structs and maps.
type (
	// StructValue is the values of a struct's fields, in order.
	StructValue = govalue.Struct
	// MapValue is a map's entries, in order.
	MapValue = govalue.Map
	// MapEntry is a key of a MapValue and its value.
	MapEntry = govalue.Entry
)

// callNamed is call for a function that names fields after its arguments.
func callNamed(name string, args []Column) Column {
	c := call(name, args...)
	c.tree = ast.NewCall(name, each(args, Column.item)...)
	return c
}

// Struct makes a struct of the columns. Its fields get the names that Select would give them.
func Struct(cs ...any) Column { return callNamed("struct", cols(cs)) }

// GetField is a struct's field, or the list of that field for a list of structs. Col("s.name") is the same.
func (c Column) GetField(name string) Column {
	return callAs(c.name+"."+name, function.GetItem, c, Lit(name))
}

// GetItem is a map's value for a key, or null; or a list's element at an index from 0, outside of which it is an error.
func (c Column) GetItem(key any) Column {
	return callAs(c.name+"["+Lit(key).name+"]", function.GetItem, c, Lit(key))
}

// WithField adds or replaces a struct's field. "a.b" is the field b inside the field a.
func (c Column) WithField(name string, value any) Column {
	return call("with_field", c, Lit(name), Lit(value))
}

// DropFields leaves fields out of a struct. Names are as for WithField, and one that isn't there is ignored.
func (c Column) DropFields(names ...string) Column {
	return call("drop_fields", append([]Column{c}, literals([]any{names})...)...)
}

// Inline makes a row of each struct of a list, with a column for each field, in Select. A null or empty list makes none.
func Inline(list any) Column { return generator("inline", list) }

// InlineOuter is [Inline] with one row, of nulls, for a null or empty list.
func InlineOuter(list any) Column { return generator("inline_outer", list) }

// PosExplodeOuter is [PosExplode] with one row, of nulls, for a null or empty list or map.
func PosExplodeOuter(list any) Column { return generator("posexplode_outer", list) }

// generator calls a table function, which names its own columns.
func generator(name string, arg any) Column {
	c := call(name, col(arg))
	c.ownName = true
	return c
}

func explode(name string, arg any) Column {
	c := generator(name, arg)
	c.name = "col"
	return c
}

// CreateMap makes a map of a key, its value, the next key, and so on. A key that is null or repeated is an error.
func CreateMap(cs ...any) Column { return call("map", cols(cs)...) }

// MapFromArrays makes a map of a list of keys and a list of as many values.
func MapFromArrays(keys, values any) Column { return call("map_from_arrays", col(keys), col(values)) }

// MapFromEntries makes a map of a list of structs, each with a key and a value.
func MapFromEntries(c any) Column { return call("map_from_entries", col(c)) }

// MapConcat joins maps, which may have no key in common.
func MapConcat(cs ...any) Column { return call("map_concat", cols(cs)...) }

// MapKeys lists a map's keys.
func MapKeys(c any) Column { return call("map_keys", col(c)) }

// MapValues lists a map's values.
func MapValues(c any) Column { return call("map_values", col(c)) }

// MapEntries lists a map's entries, as structs with the fields key and value.
func MapEntries(c any) Column { return call("map_entries", col(c)) }

// MapContainsKey reports whether a map has a key.
func MapContainsKey(c, key any) Column { return call("map_contains_key", col(c), Lit(key)) }

// FromJSON reads a string as a struct, given as "id bigint, tags array<string>", or as a type such as "map<string,int>".
// What is missing, malformed or of another type is null.
func FromJSON(c any, schema string) Column {
	return callAs("from_json("+col(c).name+")", "from_json", col(c), Lit(schema))
}

// ToJSON writes a struct, a list or a map as JSON. A struct's null fields are left out.
func ToJSON(c any) Column { return call("to_json", col(c)) }
