package function

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/jsonl"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/sparkschema"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// JSON and CSV.
func init() {
	for name, nulls := range map[string]nulls{"from_json": always, "from_csv": ifFirst} {
		scalar(name, arity{2, 3}, nulls, func(b *builder, args []*expr.Expr) *expr.Expr {
			t, err := typeOrSchema(b.text(args[1]))
			if err != nil {
				return b.check(nil, err)
			}
			return b.call(name, b.expect(args[0], vector.KindString), expr.Null(t), b.options(args[2:]))
		})
	}
	for _, name := range []string{"to_json", "to_csv"} {
		scalar(name, arity{1, 2}, always, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(name, args[0], b.options(args[1:])) })
	}
	scalar("schema_of_json", arity{1, 2}, never, schemaOf(func(text []byte, o *option.Set) (vector.Type, error) {
		return jsonl.TypeOf(text, jsonvalue.RulesOf(o, ""))
	}))
	scalar("schema_of_csv", arity{1, 2}, never, schemaOf(func(text []byte, o *option.Set) (vector.Type, error) {
		o.Ignore("header", "inferSchema")
		return csvvalue.RulesOf(o, "", false).TypeOf(text)
	}))
	for _, name := range []string{"from_json", "from_csv", "to_json", "to_csv", "schema_of_json", "schema_of_csv"} {
		titled(name, func(args []string) string {
			if t, _ := typeOrSchema(args[min(1, len(args)-1)]); name == "from_json" && t.Kind == vector.KindMap {
				return "entries"
			}
			return bracketed(name, args[:1])
		})
	}
	for _, name := range []string{"json_array_length", "json_object_keys"} {
		scalar(name, one, always, func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call(name, b.expect(args[0], vector.KindString))
		})
	}
	register("json_tuple", Function{Kind: Table, takes: arity{2, many}, generate: jsonTuple})
}

// typeOrSchema reads a type, as SQL or as Spark's JSON has it, or the fields of a struct as in "a int, b string".
func typeOrSchema(text string) (vector.Type, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		t, err := sparkschema.ParseType(text)
		if t.Has(vector.KindUnsupported) {
			err = refusal.Errorf("the type %v", t)
		}
		return t, err
	}
	t, typeErr := vector.ParseType(text)
	if typeErr == nil {
		return t, nil
	}
	fields, _, err := vector.ParseColumns(text)
	if first, _, _ := strings.Cut(text, "<"); err != nil && (len(strings.Fields(first)) == 1 && first != text || errors.As(typeErr, new(*refusal.Error))) {
		return t, typeErr
	}
	return vector.Struct(fields...), err
}

// options checks the map of options that a call may end with, and makes an empty one if it doesn't.
func (b *builder) options(rest []*expr.Expr) *expr.Expr {
	texts := vector.Map(vector.String, vector.String)
	if len(rest) > 0 && rest[0].IsConstant() && rest[0].Type.Equal(texts) && !rest[0].Value.Fields[1].HasNulls() {
		return rest[0]
	} else if len(rest) > 0 {
		b.failf("the options must be a constant map of strings, as in map('mode', 'FAILFAST') (INVALID_OPTIONS)")
	}
	none := vector.New(texts)
	none.EndValue(0)
	return expr.Literal(none)
}

func schemaOf(infer func(text []byte, o *option.Set) (vector.Type, error)) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		text, o := b.text(args[0]), expr.Options(b.options(args[1:]))
		t, err := infer([]byte(text), o)
		if textvalue.NegativeScales(b.Settings) {
			err = refusal.Errorf("inferring a text's schema while it may have a %v", textvalue.NegativeScale)
		}
		return b.check(expr.Text(spelled(t)), cmp.Or(o.Done(), err))
	}
}

var plainField = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// spelled is an inferred type as in STRUCT<a: BIGINT, `b c`: ARRAY<STRING>>.
func spelled(t vector.Type) string {
	if t.Kind == vector.KindList {
		return "ARRAY<" + spelled(*t.Elem) + ">"
	} else if t.Kind != vector.KindStruct {
		return strings.ToUpper(t.String())
	}
	var fields []string
	for _, field := range t.Fields() {
		if !plainField.MatchString(field.Name) {
			field.Name = "`" + strings.ReplaceAll(field.Name, "`", "``") + "`"
		}
		fields = append(fields, field.Name+": "+spelled(field.Type))
	}
	return "STRUCT<" + strings.Join(fields, ", ") + ">"
}

func jsonTuple(b *builder, args []*expr.Expr) (columns []Generated) {
	for i, arg := range args {
		if arg.Type.Kind != vector.KindString {
			b.failf("%v has type %v, but json_tuple takes only strings (DATATYPE_MISMATCH.NON_STRING_TYPE)", arg, arg.Type)
		} else if i > 0 {
			columns = append(columns, Generated{fmt.Sprint("c", i-1), b.call("array", b.call(expr.OpJSONMember, args[0], arg)), true})
		}
	}
	return columns
}
