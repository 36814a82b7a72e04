package jsonvalue

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/engine/vector/vectortest"
)

func TestDecodes(t *testing.T) {
	var many []string
	for i := range 40 {
		many = append(many, fmt.Sprintf(`"%d":%d`, i%20, i/20))
	}
	for _, c := range []struct {
		decoder              Decoder
		ddl, text, want, err string
	}{
		{Decoder{}, "struct<a:int,b:array<string>>", `{"x":{"a":2}, "b":["\u00e9",[1, 2],null],` + "\n" + `"\u0061":1}`, "{1, [é, [1, 2], NULL]}", ""},
		{Decoder{}, "struct<a:int,b:int>", `{"a":"x","b":2}`, "{NULL, 2}", "not of type int"},
		{Decoder{}, "struct<a:int>", `{"A":1}`, "{NULL}", ""},
		{Decoder{IgnoreCase: true}, "struct<aB:int>", `{"Ab":1}`, "{1}", ""},
		{Decoder{}, "struct<a:int>", `{"a":1,"a":2}`, "{2}", "twice"},
		{Decoder{}, "array<int>", `[1,"x"]`, "NULL", "not of type int"},
		{Decoder{}, "map<int,float>", `{"1":0.1,"2":null,"01":0.2}`, "{1 -> 0.2, 2 -> NULL}", "twice"},
		{Decoder{}, "map<int,int>", `{"x":1}`, "NULL", "not of type int"},
		{Decoder{}, "map<string,int>", "{" + strings.Join(many, ",") + "}", "{" + strings.NewReplacer(`"`, "", ":", " -> ").Replace(strings.Join(many[20:], ", ")) + "}", "twice"},
		{Decoder{}, "array<int>", `[1,`, "NULL", "not JSON"},
		{Decoder{}, "array<int>", ``, "NULL", "not JSON"},
		{Decoder{Zone: time.FixedZone("", 3600)}, "array<timestamp>", `["2024-01-02 03:00","2024-01-02T03:00Z"]`, "[2024-01-02 02:00:00, 2024-01-02 03:00:00]", ""},
		{Decoder{}, "struct<n:int,ok:boolean>", `{"n":"1","ok":1}`, "{1, true}", ""},
	} {
		typ, err := vector.ParseType(c.ddl)
		if err != nil {
			t.Fatal(err)
		}
		v := vector.New(typ)
		err = c.decoder.Append(v, []byte(c.text))
		if got := string(v.AppendText(nil, 0)); v.Len() != 1 || got != c.want || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%s as %s: %s, %v", c.text, c.ddl, got, err)
		}
	}
}

func TestEncodedValuesDecodeUnchanged(t *testing.T) {
	zone, err := vector.LoadZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(r *rapid.T) {
		v := vectortest.Vector(r, vectortest.Type(r, 3), 5)
		again, decoder := vector.New(v.Type), Decoder{}
		for row := range v.Len() {
			text := (&Encoder{Zone: zone}).Append(nil, v, row)
			if err := decoder.Append(again, text); err != nil || !json.Valid(text) || vector.Compare(v, row, again, row) != 0 {
				r.Fatalf("%v %s is read as %s: %v", v.Type, text, again.AppendText(nil, row), err)
			}
		}
	})
}

var beyondJSON = regexp.MustCompile(`NaN|Infinity`)

// FuzzAgainstStandard checks that exactly the values that encoding/json accepts are read, and that strings come out the same.
func FuzzAgainstStandard(f *testing.F) {
	for _, seed := range []string{`"a\u00e9\ud83d\ude00\ud83dx"`, "[1,-0.5e+3,\n{\"a\":null} ]", `01`, `"abcdefgh\x"`, `tru`, `{"a" 1}`, `-`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if beyondJSON.Match(value) || !utf8.Valid(value) || len(value) > MaxDepth {
			return
		}
		v := vector.New(vector.String)
		if err := new(Decoder).Append(v, value); errors.Is(err, ErrMalformed) == json.Valid(value) {
			t.Fatalf("%q: %v", value, err)
		}
		var want, again string
		if json.Unmarshal(value, &want) == nil && !v.IsNull(0) {
			if err := json.Unmarshal(new(Encoder).Append(nil, v, 0), &again); err != nil || v.StringAt(0) != want || again != want {
				t.Fatalf("%q is read as %q and written as %q: %v", value, v.StringAt(0), again, err)
			}
		}
	})
}
