package format

import (
	"fmt"
	"regexp"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// keyColumns makes a column, with a row for each file, of each key. Its type is the schema's, or inferred as Spark does.
func (d Discovery) keyColumns(files []listed, keys []string) ([]*vector.Vector, error) {
	parser, _ := textvalue.Rules{Zone: d.Zone, DateFallback: true}.NewParser() // It has no patterns.
	columns := make([]*vector.Vector, len(keys))
	for _, file := range files {
		if err := file.checkKeys(files[0], keys); err != nil {
			return nil, err
		}
	}
	for i, key := range keys {
		var t vector.Type
		if at := d.Schema.Index(key); at >= 0 {
			t = d.Schema[at].Type
		} else {
			for _, file := range files {
				t = widerKey(t, d.typeOfKey(parser, file.values[i]))
			}
		}
		if t.Kind == vector.KindUnsupported {
			return nil, refusal.Errorf("the type %v of the key=value folders %q", t, key).Instead("give a schema in which it is a string")
		}
		columns[i] = vector.New(t)
		for _, file := range files {
			switch text := unescapeFolder(file.values[i]); {
			case text == nullFolder || t.Kind == vector.KindNull:
				columns[i].AppendNull()
			case t.Layout() == vector.LayoutBytes && text != "":
				columns[i].AppendString(text)
			case text == "" || t.IsNested() || !parser.Append(columns[i], []byte(text)):
				return nil, fmt.Errorf("%s is under %s=%s, which is no value of type %v (INVALID_PARTITION_VALUE); mend the schema", file.Location, key, text, t)
			}
		}
	}
	return columns, nil
}

var (
	timestampKey = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d)?$`)
	timeKey      = regexp.MustCompile(`^([01]\d|2[0-3])(:[0-5]\d){2}(\.\d{1,6})?$`)
)

func (d Discovery) typeOfKey(parser *textvalue.Parser, value string) vector.Type {
	text, plain := []byte(value), unescapeFolder(value)
	if _, ok := textvalue.Int(text, vector.Int32); ok {
		return vector.Int32
	} else if _, ok := textvalue.Int(text, vector.Int64); ok {
		return vector.Int64
	} else if precision, scale, ok := textvalue.Digits(text); ok && scale < 0 && d.NegativeScales {
		return textvalue.NegativeScale
	} else if ok && scale <= 0 && precision-scale <= vector.MaxPrecision {
		return vector.Decimal(precision-scale, 0)
	} else if _, ok := textvalue.Float(text, vector.Double); ok {
		return vector.Double
	} else if _, ok := parser.Date(text); ok {
		return vector.Date
	} else if _, ok := parser.Timestamp([]byte(plain)); ok && timestampKey.MatchString(plain) {
		return vector.Timestamp
	}
	switch {
	case timeKey.MatchString(plain):
		return vector.Unsupported("time")
	case value == nullFolder:
		return vector.Null
	}
	return vector.String
}

// widerKey makes strings of numbers that a double might change.
func widerKey(a, b vector.Type) vector.Type {
	low, high := min(a.Kind, b.Kind), max(a.Kind, b.Kind)
	switch {
	case low == vector.KindInt64 && high == vector.KindDouble, low == vector.KindDouble && high == vector.KindDecimal:
		return vector.String
	case low == vector.KindDate && high == vector.KindTimestamp:
		return vector.Timestamp
	}
	return textvalue.Wider(a, b)
}
