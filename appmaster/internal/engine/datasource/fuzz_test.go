package datasource_test

import (
	"fmt"
	"testing"
)

// FuzzRead passes if nothing panics, and a file reads alike in pieces.
func FuzzRead(f *testing.F) {
	setups := [][2]string{
		{"csv", "schema a int, b string, _corrupt_record string"}, {"csv", "option header true\noption multiLine true"},
		{"csv", "option sep ||\noption escape \"\\\"\"\noption ignoreLeadingWhiteSpace true"}, {"csv", "option header true\noption comment #"},
		{"json", "option allowComments true\noption allowUnquotedFieldNames true"}, {"json", "option multiLine true"},
		{"json", "schema a string, b struct<a:array<int>,b:map<string,string>>, _corrupt_record string"}, {"text", "option lineSep ab"},
	}
	for i := range setups {
		f.Add(uint8(i), "a,\"b\\\"\"||c\r\n1,2\n"+`{"a":[1,"\u00e9"],'b':{"a":[1],"b":{"k":None}}} /**/`)
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		setup := setups[int(which)%len(setups)]
		c := newTrial(t, setup[0], fmt.Sprintf("%s\nfile in %q", setup[1], content))
		whole, _ := c.ours(t, 1<<20)
		if split, _ := c.ours(t, 9); split != whole {
			t.Errorf("whole:\n%s\nin pieces:\n%s", whole, split)
		}
	})
}
