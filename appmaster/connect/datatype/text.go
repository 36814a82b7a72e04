package datatype

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/sql"
)

// Parse reads a type or a list of columns, as SQL or as Spark's JSON has it.
func Parse(text string) (Type, error) {
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, `"`) {
		var tree any
		if err := json.Unmarshal([]byte(text), &tree); err != nil {
			return Type{}, fmt.Errorf("the type isn't JSON: %w", err)
		}
		t, err := fromJSON(tree)
		if err != nil {
			return Type{}, err
		}
		return t, t.Check()
	}
	schema, nullable, err := sql.ParseSchema(text)
	if err == nil {
		return Row(schema, nullable), nil
	} else if errors.As(err, new(*ast.Unsupported)) {
		return Type{}, err
	}
	// A type by itself is read as a column's, in which char and varchar aren't just strings.
	column, _, asType := sql.ParseSchema("value " + text)
	if errors.As(asType, new(*ast.Unsupported)) {
		return Type{}, asType
	} else if asType != nil || len(column) > 1 {
		return Type{}, err
	}
	return Type{Type: column[0].Type}, nil
}

func fromJSON(tree any) (Type, error) {
	if name, ok := tree.(string); ok {
		t, err := vector.ParseType(name)
		if err != nil || strings.Contains(name, "char(") {
			return Type{}, ast.Unsupportedf("the type %s", name)
		}
		return Type{Type: t}, nil
	}
	switch object, _ := tree.(map[string]any); object["type"] {
	case "array":
		element, err := fromJSON(object["elementType"])
		return listOf(element, object["containsNull"] != false), err
	case "map":
		key, keyErr := fromJSON(object["keyType"])
		value, err := fromJSON(object["valueType"])
		return mapOf(key, value, object["valueContainsNull"] != false), cmp.Or(keyErr, err)
	case "struct":
		fields, _ := object["fields"].([]any)
		return structFromJSON(fields)
	case "udt":
		return Type{}, ast.Unsupportedf("the user-defined type %v", object["pyClass"])
	}
	return Type{}, fmt.Errorf("%.100s is no type", fmt.Sprint(tree))
}

func structFromJSON(fields []any) (Type, error) {
	schema, inside := make(vector.Schema, len(fields)), make([]expr.Nulls, len(fields))
	for i, field := range fields {
		object, _ := field.(map[string]any)
		t, err := fromJSON(object["type"])
		if err != nil {
			return Type{}, err
		} else if metadata, _ := object["metadata"].(map[string]any); len(metadata) > 0 {
			return Type{}, errMetadata
		}
		schema[i].Name, _ = object["name"].(string)
		schema[i].Type, inside[i] = t.Type, t.within(object["nullable"] != false)
	}
	return Type{vector.Struct(schema...), expr.Nulls{Inside: inside}}, nil
}

// DDL writes a struct's fields as CREATE TABLE takes them.
func (t Type) DDL() string { return t.fields(" ", ",") }

func (t Type) fields(before, between string) string {
	parts := make([]string, len(t.Fields()))
	for i, child := range t.children() {
		if parts[i] = quoted(t.Fields()[i].Name) + before + sqlName(child); !t.IsNullable(i) {
			parts[i] += " NOT NULL"
		}
	}
	return strings.Join(parts, between)
}

func sqlName(t Type) string {
	switch children := t.children(); t.Kind {
	case vector.KindList:
		return "ARRAY<" + sqlName(children[0]) + ">"
	case vector.KindMap:
		return "MAP<" + sqlName(children[0]) + ", " + sqlName(children[1]) + ">"
	case vector.KindStruct:
		return "STRUCT<" + t.fields(": ", ", ") + ">"
	}
	return strings.ToUpper(t.String())
}

var identifier = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

func quoted(name string) string {
	if identifier.MatchString(name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
