package datatype

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/sparkschema"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

// Parse reads a type or a list of columns, as SQL or as Spark's JSON has it.
func Parse(text string) (Type, error) {
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, `"`) {
		return fromJSON(text)
	}
	schema, nullable, err := sql.ParseSchema(text)
	if err == nil {
		return Row(schema, nullable), nil
	} else if ast.IsUnsupported(err) {
		return Type{}, err
	}
	// A type by itself is read as a column's, in which char and varchar aren't just strings.
	column, _, asType := sql.ParseSchema("value " + text)
	if ast.IsUnsupported(asType) {
		return Type{}, asType
	} else if asType != nil || len(column) > 1 {
		return Type{}, err
	}
	return Type{Type: column[0].Type}, nil
}

func fromJSON(text string) (t Type, err error) {
	var tree any
	if t.Type, err = sparkschema.ParseType(text); err == nil {
		err = json.Unmarshal([]byte(text), &tree)
	}
	if err != nil {
		return Type{}, fmt.Errorf("the JSON of a type: %w", err)
	}
	t.Nulls.Inside, err = nullsInside(tree, t.Type)
	return t, cmp.Or(err, t.Check())
}

// nullsInside finds what a type's JSON says of nulls. It refuses what a file's schema may lose, but a frame's may not.
func nullsInside(tree any, t vector.Type) (inside []vector.Nulls, err error) {
	object, _ := tree.(map[string]any)
	if name, _ := tree.(string); t.Kind == vector.KindUnsupported || strings.Contains(name, "char(") || object["type"] == "udt" {
		return nil, ast.Unsupportedf("the type %v", cmp.Or(object["pyClass"], object["type"], any(name)))
	}
	for i, child := range t.Children() {
		tree, nullable := object["elementType"], object["containsNull"]
		if t.Kind == vector.KindMap {
			tree, nullable = object[[]string{"keyType", "valueType"}[i]], []any{false, object["valueContainsNull"]}[i]
		} else if fields, _ := object["fields"].([]any); t.Kind == vector.KindStruct && i < len(fields) {
			field, _ := fields[i].(map[string]any)
			if metadata, _ := field["metadata"].(map[string]any); len(metadata) > 0 {
				return nil, errMetadata
			}
			tree, nullable = field["type"], field["nullable"]
		}
		below, err := nullsInside(tree, child)
		if err != nil {
			return nil, err
		}
		inside = append(inside, vector.Nulls{Never: nullable == false, Inside: below})
	}
	return inside, nil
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
