package show

import (
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Schema writes columns as a tree of at most so many levels, or of all if that isn't positive.
func (s Style) Schema(schema vector.Schema, row vector.Nulls, levels int) string {
	var text strings.Builder
	text.WriteString("root\n")
	s.branches(&text, " |", vector.Struct(schema...), row, levels)
	return text.String()
}

var namesInTree = map[vector.Kind]string{
	vector.KindInt8: "byte", vector.KindInt16: "short", vector.KindInt32: "integer", vector.KindInt64: "long",
	vector.KindList: "array", vector.KindStruct: "struct", vector.KindMap: "map",
}

func (s Style) branches(text *strings.Builder, indent string, t vector.Type, nulls vector.Nulls, levels int) {
	for i, child := range t.Children() {
		name, flag := "element", "containsNull"
		switch t.Kind {
		case vector.KindStruct:
			name, flag = t.Fields()[i].Name, "nullable"
		case vector.KindMap:
			name, flag = t.Fields()[i].Name, []string{"", "valueContainsNull"}[i]
		}
		typeName, special := namesInTree[child.Kind]
		if !special {
			typeName = child.String()
		}
		if text.WriteString(s.Escape(indent + "-- " + name + ": " + typeName)); flag != "" {
			fmt.Fprintf(text, " (%s = %v)", flag, !nulls.Child(i).Never)
		}
		if text.WriteString("\n"); levels != 1 {
			s.branches(text, indent+"    |", child, nulls.Child(i), levels-1)
		}
	}
}
