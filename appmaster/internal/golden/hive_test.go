package golden

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// The suite writes rows as Hive's shell does.

func structName(fields vector.Schema) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name + ":" + typeName(f.Type)
	}
	return "struct<" + strings.Join(names, ",") + ">"
}

// typeName puts no quotes around the names of fields.
func typeName(t vector.Type) string {
	switch children := t.Children(); t.Kind {
	case vector.KindStruct:
		return structName(t.Fields())
	case vector.KindList:
		return "array<" + typeName(children[0]) + ">"
	case vector.KindMap:
		return "map<" + typeName(children[0]) + "," + typeName(children[1]) + ">"
	}
	return t.String()
}

func linesOf(statement sql.Statement, rows [][]string) []string {
	lines := make([]string, len(rows))
	for i, cells := range rows {
		switch op := statement.(type) {
		case sql.Describe:
			cells = []string{fmt.Sprintf("%-20s\t%-20s\t%-20s", cells[0], cells[1], strings.TrimPrefix(cells[2], "NULL"))}
		case sql.Show:
			if op.Kind == "tables" || op.Kind == "views" {
				cells = cells[1:2]
			}
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return lines
}

func cellsOf(b *vector.Batch, values settings.Values) [][]string {
	style := &vector.TextStyle{Zone: settings.TimeZone.Get(values), Null: "NULL"}
	rows := make([][]string, b.Len)
	for i := range rows {
		for _, column := range b.Columns {
			rows[i] = append(rows[i], cell(style, column, i, false))
		}
	}
	return rows
}

func cell(style *vector.TextStyle, v *vector.Vector, i int, nested bool) string {
	switch kind := v.Type.Kind; {
	case v.IsNull(i) && nested:
		return "null"
	case v.IsNull(i):
	case kind == vector.KindString && nested:
		return `"` + v.StringAt(i) + `"`
	case v.Type.IsInterval():
		return intervalText(v.Type, v.Type.Truncate(v.Ints[i]))
	case v.Type.IsNested():
		return nestedText(style, v, v.Spans[i])
	}
	return string(style.Append(nil, v, i))
}

func nestedText(style *vector.TextStyle, v *vector.Vector, span vector.Span) string {
	var parts []string
	for row := int(span.Start); row < int(span.End); row++ {
		for k, child := range v.Children() {
			switch text := cell(style, child, row, true); {
			case v.Type.Kind == vector.KindStruct:
				parts = append(parts, `"`+v.Type.Fields()[k].Name+`":`+text)
			case k == 0:
				parts = append(parts, text)
			default:
				parts[len(parts)-1] += ":" + text
			}
		}
	}
	if v.Type.Kind == vector.KindList {
		return "[" + strings.Join(parts, ",") + "]"
	}
	if v.Type.Kind == vector.KindMap {
		slices.Sort(parts)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func intervalText(t vector.Type, x int64) string {
	sign, size := "", uint64(x)
	if x < 0 {
		sign, size = "-", -size
	}
	if t.Kind == vector.KindYearMonth {
		return fmt.Sprintf("%s%d-%d", sign, size/12, size%12)
	}
	return fmt.Sprintf("%s%d %02d:%02d:%02d.%06d000", sign, size/86400e6, size/3600e6%24, size/60e6%60, size/1e6%60, size%1e6)
}
