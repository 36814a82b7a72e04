package expr

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javaregex"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

func init() {
	text := vector.String
	register("url_encode", function{bind: takes(text, text), kernel: stateless(onValidText(buildsText(urlEncode))), total: true})
	register("url_decode", function{bind: takes(text, text), kernel: stateless(buildsTextOrFails(urlDecode))})
	register("parse_url", function{bind: takes(text, text, text), kernel: parseURL, totalIf: func(call *Expr) bool { return call.Mode.Legacy }})
	registerPatterned("query_value", function{bind: takes(text, text, text)}, 1, queryValue)
}

// urlEncode differs from url.QueryEscape in * and ~.
func urlEncode(dst []byte, args []*vector.Vector, i int) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range args[0].BytesAt(i) {
		switch {
		case digitOf(c) < 36 || strings.IndexByte("-_.*", c) >= 0:
			dst = append(dst, c)
		case c == ' ':
			dst = append(dst, '+')
		default:
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst
}

func urlDecode(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
	text, err := url.QueryUnescape(args[0].StringAt(i))
	if err != nil {
		return nil, fmt.Errorf("%w (CANNOT_DECODE_URL); use try_url_decode", err)
	}
	return javatext.AppendValid(dst, []byte(text)), nil
}

func parseURL(call *Expr) Kernel {
	return onValidText(buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
		uri, ok := javatext.ParseURI(args[0].StringAt(i))
		if !ok && !call.Mode.Legacy {
			return nil, fmt.Errorf("%s is no URL (INVALID_URL); use try_parse_url", describe(args[0], i))
		}
		var part javatext.Part
		switch args[1].StringAt(i) {
		case "PROTOCOL":
			part = uri.Scheme
		case "AUTHORITY":
			part = uri.Authority
		case "USERINFO":
			part = uri.UserInfo
		case "HOST":
			part = uri.Host
		case "PATH":
			part = uri.Path
		case "QUERY":
			part = uri.Query
		case "REF":
			part = uri.Fragment
		case "FILE":
			if part = uri.Path; uri.Query.Present {
				part.Text += "?" + uri.Query.Text
			}
		}
		if !ok || !part.Present {
			return nil, errNull
		}
		return append(dst, part.Text...), nil
	}))
}

// queryValue finds a key in a URL's query. As in Spark, the key is a regular expression.
func queryValue(_ *Expr, key string) (Kernel, error) {
	re, err := javaregex.Compile("(&|^)" + key + "=([^&]*)")
	return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
		match, err := re.Find(args[0].StringAt(i), 1)
		if err != nil || len(match) == 0 || match[4] < 0 {
			return nil, cmp.Or(err, errNull)
		}
		return append(dst, args[0].BytesAt(i)[match[4]:match[5]]...), nil
	}), err
}
