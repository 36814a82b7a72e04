package datatype

import (
	"errors"
	"testing"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

func TestTypesSurviveTheirMessages(t *testing.T) {
	for text, want := range map[string]string{
		"a int not null, `b c` map<string,array<decimal(5,2)>>": "a INT NOT NULL,`b c` MAP<STRING, ARRAY<DECIMAL(5,2)>>",
		"struct<a: interval hour to second, b: interval year>":  "a INTERVAL HOUR TO SECOND,b INTERVAL YEAR",
		`{"type":"struct","fields":[{"name":"s","nullable":true,"type":{"type":"array","containsNull":true,"elementType":` +
			`{"type":"struct","fields":[{"name":"x","type":"long","nullable":false,"metadata":{}}]}}}]}`: "s ARRAY<STRUCT<x: BIGINT NOT NULL>>",
	} {
		parsed, parseErr := Parse(text)
		m, messageErr := parsed.Message()
		back, err := Of(m)
		if err = errors.Join(parseErr, messageErr, err); err != nil || back.DDL() != want {
			t.Errorf("%s: got %s, %v", text, back.DDL(), err)
		}
	}
}

func TestWhatASchemaWouldLoseIsUnsupported(t *testing.T) {
	for _, text := range []string{
		"variant", "a varchar(3)", "char(1)", `"varchar(3)"`, `{"type":"array","elementType":"variant"}`, `{"type":"udt","sqlType":"long"}`,
		`{"type":"struct","fields":[{"name":"a","type":"long","metadata":{"comment":"x"}}]}`,
	} {
		if _, err := Parse(text); !ast.IsUnsupported(err) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestADecimalIsAsWideAsItsDigits(t *testing.T) {
	for text, want := range map[string]string{"1.50": "decimal(10,2)", "-1E+11": "decimal(12,0)", "1E-12": "decimal(12,12)", "NaN": "", "1E+38": ""} {
		v, err := Value(&spark.Literal{Kind: &spark.Literal_Decimal{Decimal: &spark.DecimalLiteral{Value: text, Precision: new(int32(10))}}})
		if (err != nil) != (want == "") || err == nil && v.Type.String() != want {
			t.Errorf("%s: got %v, %v", text, v, err)
		}
	}
}
