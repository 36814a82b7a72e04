package show

import (
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Schema writes columns as a tree of at most so many levels, or of all if that isn't positive.
func (s Style) Schema(schema vector.Schema, nullable []bool, levels int) string {
	var text strings.Builder
	text.WriteString("root\n")
	for i, f := range schema {
		s.branch(&text, " |", f, fmt.Sprintf(" (nullable = %v)", nullable[i]), levels)
	}
	return text.String()
}

var namesInTree = map[vector.Kind]string{
	vector.KindInt8: "byte", vector.KindInt16: "short", vector.KindInt32: "integer", vector.KindInt64: "long",
	vector.KindList: "array", vector.KindStruct: "struct", vector.KindMap: "map",
}

func (s Style) branch(text *strings.Builder, indent string, f vector.Field, nulls string, levels int) {
	name, special := namesInTree[f.Type.Kind]
	if !special {
		name = s.Escape(f.Type.String())
	}
	fmt.Fprintf(text, "%s-- %s: %s%s\n", indent, s.Escape(f.Name), name, nulls)
	if levels--; levels == 0 {
		return
	}
	switch indent, fields := indent+"    |", f.Type.Fields(); f.Type.Kind {
	case vector.KindList:
		s.branch(text, indent, vector.Field{Name: "element", Type: *f.Type.Elem}, " (containsNull = true)", levels)
	case vector.KindMap:
		s.branch(text, indent, fields[0], "", levels)
		s.branch(text, indent, fields[1], " (valueContainsNull = true)", levels)
	default:
		for _, field := range fields {
			s.branch(text, indent, field, " (nullable = true)", levels)
		}
	}
}
