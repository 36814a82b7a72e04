package vector

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	typesByName = map[string]Type{
		"boolean": Bool, "bool": Bool, "tinyint": Int8, "byte": Int8, "smallint": Int16, "short": Int16,
		"int": Int32, "integer": Int32, "bigint": Int64, "long": Int64, "double": Double, "float": Double, "real": Double,
		"string": String, "varchar": String, "binary": Binary, "date": Date, "timestamp": Timestamp,
		"decimal": Decimal(10, 0), "numeric": Decimal(10, 0),
	}
	decimalPattern = regexp.MustCompile(`^(?:decimal|numeric)\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)$`)
	fieldPattern   = regexp.MustCompile("^\\s*(?:`([^`]+)`|([^\\s:,`]+))(?:\\s*:|\\s)\\s*((?:[^,(]|\\([^)]*\\))+)(?:,|$)")
)

// ParseType reads a type's name in Spark SQL, such as bigint, decimal(10,2) or array<string>.
func ParseType(name string) (Type, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if t, ok := typesByName[name]; ok {
		return t, nil
	}
	if inner, ok := strings.CutPrefix(name, "array<"); ok && strings.HasSuffix(inner, ">") {
		elem, err := ParseType(inner[:len(inner)-1])
		return List(elem), err
	}
	match := decimalPattern.FindStringSubmatch(name)
	if match == nil {
		return Type{}, fmt.Errorf("%q is not a type; use boolean, tinyint, smallint, int, bigint, double, decimal(P,S), "+
			"string, binary, date, timestamp or array<TYPE>", name)
	}
	precision, _ := strconv.Atoi(match[1])
	scale, _ := strconv.Atoi(match[2])
	if precision < 1 || precision > MaxPrecision || scale > precision {
		return Type{}, fmt.Errorf("%s needs a precision from 1 to %d, and a scale no greater", name, MaxPrecision)
	}
	return Decimal(precision, scale), nil
}

// ParseSchema reads columns as in "id bigint, `unit price` decimal(10,2)".
func ParseSchema(ddl string) (Schema, error) {
	var schema Schema
	for rest := ddl; len(schema) == 0 || strings.TrimSpace(rest) != ""; {
		match := fieldPattern.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("the schema needs a name and a type at %q; write it as \"id bigint, name string\"", rest)
		}
		name := match[1] + match[2]
		t, err := ParseType(match[3])
		if err != nil {
			return nil, fmt.Errorf("column %q of the schema: %w", name, err)
		}
		if schema.Index(name) >= 0 {
			return nil, fmt.Errorf("the schema has the column %q twice", name)
		}
		schema, rest = append(schema, Field{name, t}), rest[len(match[0]):]
	}
	return schema, nil
}
