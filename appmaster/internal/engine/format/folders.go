package format

import (
	"fmt"
	"net/url"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// nullFolder is the value that Hive, Spark and pyarrow put in a key=value folder's name for a null.
const nullFolder = "__HIVE_DEFAULT_PARTITION__"

// keyColumns makes a column, with a row for each file, of each key. Its type is that in the given schema, or inferred.
func keyColumns(files []listed, keys []string, given vector.Schema, zone *time.Location) ([]*vector.Vector, error) {
	texts := vector.NewBatch(slices.Repeat([]vector.Type{vector.String}, len(keys)))
	for _, file := range files {
		if err := file.checkKeys(files[0], keys); err != nil {
			return nil, err
		}
		for i, value := range file.values {
			if value == nullFolder || value == "" {
				texts.Columns[i].AppendNull()
			} else {
				texts.Columns[i].AppendString(value)
			}
		}
	}
	columns := make([]*vector.Vector, len(keys))
	for i, column := range texts.Columns {
		var t vector.Type
		if at := given.Index(keys[i]); at >= 0 {
			t = given[at].Type
		} else {
			t = keyType(column)
		}
		columns[i] = vector.New(t)
		for row, file := range files {
			if column.IsNull(row) {
				columns[i].AppendNull()
			} else if !columns[i].AppendParsed(column.BytesAt(row)) {
				return nil, fmt.Errorf("%s is under %s=%s, which is not of the schema's type %v; mend the schema", file.Location, keys[i], column.BytesAt(row), t)
			}
		}
		PutInZone(columns[i], column, zone)
	}
	return columns, nil
}

func (f listed) checkKeys(first listed, keys []string) error {
	if !slices.EqualFunc(keys, f.keys, strings.EqualFold) {
		return fmt.Errorf("%s is under the key=value folders %v, but %s is under %v (CONFLICTING_PARTITION_COLUMN_NAMES); read them separately",
			first.Location, keys, f.Location, f.keys)
	}
	return nil
}

func keyType(texts *vector.Vector) vector.Type {
	guess := Guess{Measured: true}
	if guess.Observe(texts); guess.Type().IsNumeric() && merges(texts, guess.Type()) {
		return vector.String
	}
	return guess.Type()
}

// merges reports whether two different texts, such as 1.1 and 1.10, are one value of a type.
func merges(texts *vector.Vector, t vector.Type) bool {
	value, spellings := vector.New(t), map[string]string{}
	for row := range texts.Len() {
		if value.Reset(); texts.IsNull(row) || !value.AppendParsed(texts.BytesAt(row)) {
			continue
		}
		key := string(value.AppendText(nil, 0))
		if known, ok := spellings[key]; ok && known != texts.StringAt(row) {
			return true
		}
		spellings[key] = texts.StringAt(row)
	}
	return false
}

// keyValues reads the folders in the path of a file.
func keyValues(path []string) (keys, values []string) {
	for _, folder := range path[:max(len(path)-1, 0)] {
		if key, value, ok := strings.Cut(folder, "="); ok && key != "" {
			keys, values = append(keys, unescapeFolder(key)), append(values, unescapeFolder(value))
		}
	}
	return keys, values
}

func unescapeFolder(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// appendEscaped percent-encodes the characters that Hive does in a folder's name, and bytes that are no text.
func appendEscaped(dst, text []byte) []byte {
	valid := utf8.Valid(text)
	for _, c := range text {
		if c < ' ' || c == 0x7f || c > 0x7f && !valid || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 {
			dst = fmt.Appendf(dst, "%%%02X", c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// appendFolder appends the name of the key=value folder for a row.
func appendFolder(dst []byte, key string, values *vector.Vector, row int, zone *time.Location) []byte {
	var text []byte
	switch {
	case values.IsNull(row):
	case values.Type.Kind == vector.KindTimestamp:
		text = clockText(values, row, zone)
	default:
		text = values.AppendText(nil, row)
	}
	if len(text) == 0 {
		text = []byte(nullFolder)
	}
	return appendEscaped(append(appendEscaped(dst, []byte(key)), '='), text)
}

// clockText is a timestamp as Spark names its folder, by the session's clock. If the clock had that reading before, as
// when summer time ends, it is in UTC and says so.
func clockText(timestamps *vector.Vector, row int, zone *time.Location) []byte {
	clock := vector.ToClock(timestamps.Ints[row], zone)
	if vector.FromClock(clock, zone) != timestamps.Ints[row] {
		return append(timestamps.AppendText(nil, row), 'Z')
	}
	return (&vector.Vector{Type: vector.TimestampNTZ, Ints: []int64{clock}}).AppendText(nil, 0)
}

// Admits reports whether a predicate can hold for a value between rows least and greatest of bounds, which aren't null.
func Admits(predicate source.Predicate, bounds *vector.Vector, least, greatest int) bool {
	values := predicate.Values
	switch predicate.Op {
	case source.In:
		first := sort.Search(values.Len(), func(i int) bool { return vector.Compare(bounds, least, values, i) <= 0 })
		return first < values.Len() && vector.Compare(bounds, greatest, values, first) >= 0
	case source.Less:
		return vector.Compare(bounds, least, values, 0) < 0
	case source.LessOrEqual:
		return vector.Compare(bounds, least, values, 0) <= 0
	case source.Greater:
		return vector.Compare(bounds, greatest, values, 0) > 0
	case source.GreaterOrEqual:
		return vector.Compare(bounds, greatest, values, 0) >= 0
	default:
		return predicate.Op == source.NotNull
	}
}
