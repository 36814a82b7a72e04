package expr

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bobbin/bobbin/appmaster/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	text := vector.String
	registerPrepared("get_json_object", function{bind: takes(text, text, text), total: true}, 1, getJSONObject)
}

var jsonStep = regexp.MustCompile(`^(?:\.([^.\[*]+)|\['([^']+)'\]|\[(\d+)\])`)

func getJSONObject(path string) (Kernel, error) {
	type step struct {
		key     string
		ofArray bool
	}
	var steps []step
	for rest, rooted := strings.CutPrefix(path, "$"); !rooted || rest != ""; {
		match := jsonStep.FindStringSubmatch(rest)
		if !rooted || match == nil {
			return nil, fmt.Errorf("%q is not a JSON path; write it like $.user.tags[0] or $['a key'], without wildcards", path)
		}
		steps, rest = append(steps, step{gjson.Escape(match[1] + match[2] + match[3]), match[3] != ""}), rest[len(match[0]):]
	}
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		var value gjson.Result
		if text := args[0].StringAt(i); gjson.Valid(text) {
			value = gjson.Parse(strings.TrimSpace(text))
		}
		for _, step := range steps {
			if step.ofArray && value.IsArray() || !step.ofArray && value.IsObject() {
				value = value.Get(step.key)
			} else {
				value = gjson.Result{}
			}
		}
		start := len(out.Bytes)
		switch {
		// To Spark a key whose value is null is missing, but an array's null is the text "null".
		case !value.Exists(), value.Type == gjson.Null && len(steps) > 0 && !steps[len(steps)-1].ofArray:
			out.SetNull(i)
		case value.Type == gjson.String:
			out.Bytes = append(out.Bytes, value.Str...)
		default:
			out.Bytes = jsonvalue.AppendRewritten(out.Bytes, value.Raw)
		}
		out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Bytes))}
		return nil
	}), nil
}
