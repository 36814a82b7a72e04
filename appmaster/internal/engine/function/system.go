package function

import (
	"cmp"
	"os"
	"os/user"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// SparkVersion is the release of Spark whose answers the engine gives.
const SparkVersion = "4.1.2"

// The session, and types.
func init() {
	text := func(of func(b *builder) string) formula {
		return func(b *builder, _ []*expr.Expr) *expr.Expr { return expr.Text(of(b)) }
	}
	scalar("current_catalog", none, never, text(func(*builder) string { return "spark_catalog" }))
	scalar("current_schema", none, never, text(func(b *builder) string { return cmp.Or(b.Settings["bobbin.database"], "default") }))
	alias("current_schema", "current_database")
	titledAs("current_database", "current_schema", 0)
	scalar("current_user", none, never, text(userName))
	alias("current_user", "user", "session_user")
	// In the place of Spark's commit is the one that Git has for none.
	scalar("version", none, never, text(func(*builder) string { return SparkVersion + " " + strings.Repeat("0", 40) }))
	scalar("collation", one, never, func(b *builder, args []*expr.Expr) *expr.Expr {
		b.expect(args[0], vector.KindString)
		return expr.Text("SYSTEM.BUILTIN.UTF8_BINARY") // since any other is refused
	})
	scalar("typeof", one, never, func(_ *builder, args []*expr.Expr) *expr.Expr { return expr.Text(catalogName(args[0].Type)) })

	for _, t := range []vector.Type{
		vector.Bool, vector.Int8, vector.Int16, vector.Int32, vector.Int64, vector.Float, vector.Double, vector.Decimal(10, 0),
		vector.String, vector.Binary, vector.Date, vector.Timestamp,
	} {
		name, _, _ := strings.Cut(t.String(), "(")
		scalar(name, one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
			b.noteCast(args[0], t)
			return b.cast(args[0], t)
		})
		titledLike("%s", name)
	}
}

// catalogName is a type's name with no quotes around the names of fields.
func catalogName(t vector.Type) string {
	if !t.IsNested() {
		return t.String()
	}
	var parts []string
	for k, child := range t.Children() {
		if parts = append(parts, catalogName(child)); t.Kind == vector.KindStruct {
			parts[k] = t.Fields()[k].Name + ":" + parts[k]
		}
	}
	kind, _, _ := strings.Cut(t.String(), "<")
	return kind + "<" + strings.Join(parts, ",") + ">"
}

// userName is found as Spark finds it.
func userName(b *builder) string {
	if name := os.Getenv("SPARK_USER"); name != "" {
		return name
	}
	account, err := user.Current()
	if err != nil {
		b.failf("finding the current user: %w", err)
		return ""
	}
	return account.Username
}

// Failing on purpose.
func init() {
	scalar("raise_error", one, always, calling("raise_error"))
	titledLike("raise_error(USER_RAISED_EXCEPTION, map(errorMessage, %s))", "raise_error")
	scalar("assert_true", arity{1, 2}, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		message := append(args, expr.Text(notTrue(args[0].String())))[1]
		return b.choose(b.expect(args[0], vector.KindBool), null, b.call("raise_error", message))
	})
	titled("assert_true", func(args []string) string {
		if len(args) == 1 {
			args = []string{args[0], notTrue(args[0])}
		}
		return bracketed("assert_true", args)
	})
}

func notTrue(condition string) string { return "'" + condition + "' is not true!" }
