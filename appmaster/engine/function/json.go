package function

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	kernels(one, always, "to_json")
	scalar("from_json", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		t, err := typeOrSchema(b.text(args[1]))
		if err != nil {
			return b.check(nil, err)
		}
		return b.check(b.mode().FromJSON(args[0], t))
	})
}

// typeOrSchema reads a nested type, or the fields of a struct as in "a int, b string".
func typeOrSchema(text string) (vector.Type, error) {
	t, typeErr := vector.ParseType(text)
	if typeErr == nil {
		return t, nil
	}
	fields, err := vector.ParseSchema(text)
	if first, _, _ := strings.Cut(text, "<"); err != nil && len(strings.Fields(first)) == 1 && first != text {
		return t, typeErr
	}
	return vector.Struct(fields...), err
}
