package function

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Bytes as text, and text as bytes.
func init() {
	kernels(one, ifAny, "base64", "unbase64", "hex", "bin")
	kernels(one, always, "unhex", "is_valid_utf8", "make_valid_utf8", "validate_utf8")
	kernels(two, always, "encode")
	kernels(three, always, "conv")
	scalar("try_validate_utf8", one, always, catching(calling("validate_utf8")))
	scalar("decode", arity{2, many}, func(args []Value) bool { return len(args) == 2 || ifAnyBranch(args[1:]) }, decode)
	scalar("to_binary", arity{1, 2}, func(args []Value) bool {
		return ifAny(args) || len(args) == 1 || !args[1].IsConstant() || !strings.EqualFold(args[1].Value.StringAt(0), "base64")
	}, toBinary(false))
	scalar("try_to_binary", arity{1, 2}, always, trying(toBinary(true)))
}

// decode with more than two arguments is Oracle's: a value, then pairs of what it may be and the result, and a default.
func decode(b *builder, args []*expr.Expr) *expr.Expr {
	if len(args) == 2 {
		return b.call("decode", args...)
	}
	branches := args[1:]
	for i := 0; i+1 < len(branches); i += 2 {
		branches[i] = b.call(expr.OpSame, args[0], branches[i])
	}
	if len(branches)%2 == 0 {
		branches = append(branches, expr.Null(vector.String))
	}
	return b.call(expr.OpCase, branches...)
}

func toBinary(anyFormat bool) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		text, format := b.coerce(args[0], vector.String), b.literal(b.coerce(append(args, expr.Text("hex"))[1], vector.String))
		if !format.IsConstant() {
			return expr.Null(vector.Binary)
		}
		switch strings.ToLower(format.Value.StringAt(0)) {
		case "hex":
			return b.call("strict_unhex", text)
		case "base64":
			return b.call("strict_unbase64", text)
		case "utf-8", "utf8":
			return b.call("encode", text, expr.Text("utf-8"))
		}
		if !anyFormat {
			return b.failf("the format must be hex, utf-8 or base64, not %v (DATATYPE_MISMATCH.INVALID_ARG_VALUE)", format)
		}
		return expr.Null(vector.Binary)
	}
}

// Numbers as text.
func init() {
	kernels(arity{1, many}, ifFirst, "format_string")
	alias("format_string", "printf")
	scalar("format_number", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		if b.expect(args[1], vector.KindInt32, vector.KindString).Type.Kind == vector.KindString {
			return b.call("format_number", b.numeric(args[0]), args[1])
		}
		return b.call("format_places", b.numeric(args[0]), args[1])
	})
	for name, nulls := range map[string]nulls{"to_number": ifAny, "try_to_number": always} {
		scalar(name, two, nulls, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(name, args[0], b.literal(args[1])) })
	}
	scalar("to_char", two, ifAny, toChar)
	alias("to_char", "to_varchar")
	titledAs("to_varchar", "to_char", 0)
}

func toChar(b *builder, args []*expr.Expr) *expr.Expr {
	if isTime(args[0]) {
		return dateFormat(b, args)
	} else if args[0].Type.Kind != vector.KindBinary {
		return b.call("number_to_char", b.decimal(args[0]), b.literal(args[1]))
	}
	switch format := binaryFormat(args[1]); format {
	case "base64", "hex":
		return b.call(format, args[0])
	case "utf-8":
		b.weakened = append(b.weakened, args[0])
		return b.call("decode", args...)
	}
	return b.failf("the format must be the constant hex, utf-8 or base64, not %v (INVALID_PARAMETER_VALUE.BINARY_FORMAT)", args[1])
}

func binaryFormat(e *expr.Expr) string {
	if !e.IsConstant() || e.Type.Kind != vector.KindString {
		return ""
	}
	return strings.ToLower(strings.TrimSpace(e.Value.StringAt(0)))
}

// Hashes and ciphers.
func init() {
	kernels(one, ifAny, "md5", "sha1", "crc32")
	alias("sha1", "sha")
	kernels(two, always, "sha2")
	kernels(arity{1, many}, never, "hash", "xxhash64")
	mode, padding, nothing := expr.Text("GCM"), expr.Text("DEFAULT"), expr.Text("")
	withDefaults([]string{"aes_encrypt"}, 2, always, calling("aes_encrypt"), mode, padding, nothing, nothing)
	withDefaults([]string{"aes_decrypt"}, 2, always, calling("aes_decrypt"), mode, padding, nothing)
	withDefaults([]string{"try_aes_decrypt"}, 2, always, trying(calling("aes_decrypt")), mode, padding, nothing)
}
