package sparkschema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/sparkschema"
	"github.com/bobbin/bobbin/test/must"
)

func TestASchemaComesBackAsItWent(t *testing.T) {
	var schema vector.Schema
	for _, text := range []string{"bigint", "decimal(10,2)", "timestamp_ntz", "array<struct<a:int,b:map<string,date>>>"} {
		schema = append(schema, vector.Field{Name: `a "` + text, Type: must.Get(vector.ParseType(text))})
	}
	text := sparkschema.Format(schema)
	if back := must.Get(sparkschema.Parse(text)); fmt.Sprint(back) != fmt.Sprint(schema) || !strings.Contains(text, `"type":"long"`) {
		t.Errorf("%v was written as %s, and read as %v", schema, text, back)
	}
	if _, err := sparkschema.Parse(text[:len(text)/2]); err == nil {
		t.Error("half a schema was accepted")
	}
}
