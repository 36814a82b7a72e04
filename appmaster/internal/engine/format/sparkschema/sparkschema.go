// Package sparkschema reads and writes a schema in Spark's JSON, which Parquet footers and Delta Lake logs hold.
package sparkschema

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Parse reads a schema. A type that the engine lacks is a vector.Unsupported.
func Parse(text string) (vector.Schema, error) {
	t, err := ParseType(text)
	if err == nil && t.Kind != vector.KindStruct {
		return nil, errors.New("the schema is no struct of columns")
	}
	return t.Fields(), err
}

// ParseType is Parse for any type.
func ParseType(text string) (vector.Type, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return vector.Null, err
	}
	t := typeOf(tree)
	if t.Depth() > vector.MaxDepth+1 {
		return vector.Null, vector.ErrTooDeep
	}
	return t, nil
}

type object = map[string]any

func typeOf(tree any) vector.Type {
	if name, ok := tree.(string); ok {
		if t, err := vector.ParseType(name); err == nil {
			return t
		}
		return vector.Unsupported(name)
	}
	o, _ := tree.(object)
	switch o["type"] {
	case "array":
		return vector.List(typeOf(o["elementType"]))
	case "map":
		return vector.Map(typeOf(o["keyType"]), typeOf(o["valueType"]))
	case "udt":
		return typeOf(o["sqlType"])
	case "struct":
		members, _ := o["fields"].([]any)
		fields := make(vector.Schema, len(members))
		for i, member := range members {
			field, _ := member.(object)
			fields[i] = vector.Field{Name: fmt.Sprint(field["name"]), Type: typeOf(field["type"])}
		}
		return vector.Struct(fields...)
	default:
		return vector.Unsupported(fmt.Sprint(o["type"]))
	}
}

// Format writes a schema in which everything may be null.
func Format(schema vector.Schema) string {
	text, _ := json.Marshal(treeOf(vector.Struct(schema...))) //nolint:errchkjson // it has only strings, booleans, lists and objects
	return string(text)
}

var integerNames = map[vector.Kind]string{vector.KindInt8: "byte", vector.KindInt16: "short", vector.KindInt32: "integer", vector.KindInt64: "long"}

func treeOf(t vector.Type) any {
	switch {
	case t.IsInteger():
		return integerNames[t.Kind]
	case t.Kind == vector.KindList:
		return object{"type": "array", "elementType": treeOf(*t.Elem), "containsNull": true}
	case t.Kind == vector.KindMap:
		return object{"type": "map", "keyType": treeOf(t.Fields()[0].Type), "valueType": treeOf(t.Fields()[1].Type), "valueContainsNull": true}
	case t.Kind == vector.KindStruct:
		fields := make([]object, len(t.Fields()))
		for i, field := range t.Fields() {
			fields[i] = object{"name": field.Name, "type": treeOf(field.Type), "nullable": true, "metadata": object{}}
		}
		return object{"type": "struct", "fields": fields}
	default:
		return t.String()
	}
}
