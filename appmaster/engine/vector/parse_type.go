package vector

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
)

var typesByName = map[string]Type{
	"boolean": Bool, "tinyint": Int8, "byte": Int8, "smallint": Int16, "short": Int16,
	"int": Int32, "integer": Int32, "bigint": Int64, "long": Int64, "double": Double, "float": Float, "real": Float,
	"string": String, "binary": Binary, "date": Date, "void": Null,
	"timestamp_ltz": Timestamp, "timestamp_ntz": TimestampNTZ,
}

// ReadType reads the type at the start of an SQL text, and takes only what Spark does. See ParseType for inCast.
func ReadType(text string, inCast bool) (t Type, rest string, err error) {
	in := typeText{rest: text, inCast: inCast, strict: true}
	if t, err = in.readType(0); errors.Is(err, errNoType) {
		err = notAType(text[:len(text)-len(in.rest)])
	}
	return t, in.rest, err
}

// ParseType reads a type's name in Spark SQL, such as bigint, decimal(10,2) or map<string,struct<a:int>>. As in a cast,
// char(N) and varchar(N) are string. A type that only Spark has is a *refusal.Error.
func ParseType(name string) (Type, error) {
	in := typeText{rest: name, inCast: true}
	t, err := in.readType(0)
	if errors.Is(err, errNoType) || err == nil && !in.atEnd() {
		return Type{}, notAType(name)
	}
	return t, err
}

// ParseSchema reads columns as in "id bigint, `unit price` decimal(10,2)".
func ParseSchema(ddl string) (Schema, error) {
	schema, _, err := ParseColumns(ddl)
	if err != nil {
		return nil, err
	}
	for i, f := range schema {
		if schema.Index(f.Name) < i {
			return nil, fmt.Errorf("the schema has the column %q twice", f.Name)
		}
	}
	return schema, nil
}

// ParseColumns is ParseSchema that allows a name twice, and also says which columns lack NOT NULL.
func ParseColumns(ddl string) (schema Schema, nullable []bool, _ error) {
	for in := (typeText{rest: ddl}); len(schema) == 0 || !in.atEnd(); {
		start := strings.TrimSpace(in.rest)
		name, ok := in.fieldName()
		if !ok || in.atEnd() || in.rest[0] == ',' {
			return nil, nil, fmt.Errorf("the schema needs a name and a type at %q; write it as \"id bigint, name string\"", start)
		}
		start = in.rest
		t, err := in.readType(0)
		notNull, _ := in.fieldOptions()
		if errors.Is(err, errNoType) || err == nil && !in.skip(",") && !in.atEnd() {
			rest, _, _ := strings.Cut(in.rest, ",")
			err = notAType(start[:len(start)-len(in.rest)+len(rest)])
		}
		if err != nil {
			return nil, nil, fmt.Errorf("column %q of the schema: %w", name, err)
		}
		schema, nullable = append(schema, Field{name, t}), append(nullable, !notNull)
	}
	return schema, nullable, nil
}

var errNoType = errors.New("not a type")

func notAType(name string) error {
	return fmt.Errorf("%q is not a type; use boolean, tinyint, smallint, int, bigint, float, double, decimal(P,S), string, "+
		"binary, date, timestamp, timestamp_ntz, interval UNIT [to UNIT], array<TYPE>, map<TYPE,TYPE> or struct<NAME:TYPE,...>",
		strings.TrimSpace(name))
}

// quoted is a field's name as fieldName reads it.
func quoted(name string) string {
	if name != "" && !strings.ContainsFunc(name, endsName) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

func endsName(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(":,`", c) }

// typeText is what is left to read of a type or schema.
type typeText struct {
	rest   string
	inCast bool
	strict bool // without bool, a varchar of no length, and odd characters in a field's name, which Go jobs may use
}

// atEnd also skips space.
func (in *typeText) atEnd() bool {
	in.rest = strings.TrimLeftFunc(in.rest, unicode.IsSpace)
	return in.rest == ""
}

func (in *typeText) skip(mark string) (found bool) {
	in.atEnd()
	in.rest, found = strings.CutPrefix(in.rest, mark)
	return found
}

func (in *typeText) until(ends func(rune) bool) (text string) {
	in.atEnd()
	n := strings.IndexFunc(in.rest, ends)
	if n < 0 {
		n = len(in.rest)
	}
	text, in.rest = in.rest[:n], in.rest[n:]
	return text
}

func endsWord(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }

func (in *typeText) word() string { return strings.ToLower(in.until(endsWord)) }

// skipWords skips all or none.
func (in *typeText) skipWords(words ...string) bool {
	ahead := *in
	for _, word := range words {
		if ahead.word() != word {
			return false
		}
	}
	*in = ahead
	return true
}

func (in *typeText) fieldName() (name string, ok bool) {
	if !in.skip("`") {
		name = in.until(func(c rune) bool { return endsName(c) || in.strict && endsWord(c) })
		in.skip(":")
		return name, name != ""
	}
	var parts []string
	for more := true; more; in.rest, more = strings.CutPrefix(in.rest, "`") {
		if name, in.rest, ok = strings.Cut(in.rest, "`"); !ok {
			return "", false
		}
		parts = append(parts, name)
	}
	in.skip(":")
	return strings.Join(parts, "`"), true
}

var commentText = regexp.MustCompile(`(?is)^\s*comment(\s*('(\\.|[^'\\])*'|"(\\.|[^"\\])*"))+`)

// fieldOptions reads any NOT NULL and COMMENT.
func (in *typeText) fieldOptions() (notNull, comment bool) {
	notNull = in.skipWords("not", "null")
	n := len(commentText.FindString(in.rest))
	in.rest = in.rest[n:]
	return notNull, n > 0
}

// text reads the rest of a type of strings.
func (in *typeText) text(word string) (Type, error) {
	sized := word != "string" && in.skip("(")
	if sized {
		if _, err := strconv.Atoi(in.word()); err != nil || !in.skip(")") {
			return Type{}, errNoType
		}
	}
	switch {
	case in.skipWords("collate"):
		return Type{}, &refusal.Error{What: "COLLATE"}
	case sized && !in.inCast:
		return Type{}, &refusal.Error{What: "a column of type " + word, Advice: "use string"}
	case sized, word == "string", word == "varchar" && !in.strict:
		return String, nil
	}
	return Type{}, errNoType
}

func (in *typeText) readType(depth int) (Type, error) {
	switch word := in.word(); word {
	case "decimal", "numeric", "dec":
		return in.decimal()
	case "string", "char", "character", "varchar":
		return in.text(word)
	case "variant", "time", "geometry", "geography":
		return Type{}, &refusal.Error{What: "the type " + word}
	case "timestamp":
		if in.skipWords("without", "time", "zone") {
			return TimestampNTZ, nil
		}
		return Timestamp, nil
	case "bool":
		if !in.strict {
			return Bool, nil
		}
	case "interval":
		return in.interval()
	case "array", "map", "struct":
		if depth == MaxDepth {
			return Type{}, ErrTooDeep
		}
		fields, err := in.children(word == "struct", depth+1)
		switch {
		case err != nil:
			return Type{}, err
		case word == "struct":
			return Struct(fields...), nil
		case word == "array" && len(fields) == 1:
			return List(fields[0].Type), nil
		case word == "map" && len(fields) == 2:
			return Map(fields[0].Type, fields[1].Type), nil
		}
	default:
		if t, ok := typesByName[word]; ok {
			return t, nil
		}
	}
	return Type{}, errNoType
}

// children reads what is between < and >.
func (in *typeText) children(named bool, depth int) (fields Schema, err error) {
	if !in.skip("<") {
		return nil, errNoType
	}
	for !in.skip(">") {
		field, ok := Field{}, len(fields) == 0 || in.skip(",")
		if ok && named {
			field.Name, ok = in.fieldName()
		}
		if !ok {
			return nil, errNoType
		}
		if field.Type, err = in.readType(depth); err != nil {
			return nil, err
		}
		if named {
			// Neither is part of a type here. Files are read as nullable whatever their schema says.
			if notNull, comment := in.fieldOptions(); in.strict && (notNull || comment) {
				return nil, &refusal.Error{What: "NOT NULL or COMMENT in a struct"}
			}
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func (in *typeText) decimal() (Type, error) {
	if !in.skip("(") {
		return Decimal(10, 0), nil
	}
	precision, err := strconv.Atoi(in.word())
	scale := 0
	if err == nil && in.skip(",") {
		scale, err = strconv.Atoi(in.word())
	}
	if err != nil || !in.skip(")") {
		return Type{}, errNoType
	}
	t := Decimal(precision, scale)
	if precision < 1 || precision > MaxPrecision || scale > precision {
		return Type{}, fmt.Errorf("%s needs a precision from 1 to %d, and a scale no greater", t, MaxPrecision)
	}
	return t, nil
}

func (in *typeText) interval() (Type, error) {
	before := *in
	from := slices.Index(unitNames[:], in.word())
	if from < 0 {
		*in = before
		return Calendar, nil
	}
	to, ranged := from, in.skipWords("to")
	if ranged {
		to = slices.Index(unitNames[:], in.word())
	}
	if ranged && to <= from || Unit(from) <= Month && Unit(to) > Month {
		return Type{}, errNoType
	}
	return Interval(Unit(from), Unit(to)), nil
}
