package display

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestUsersTextStaysText(t *testing.T) {
	const dangerous = "\x1b\r\a\b\x7f\u009b\u202e\u2066"
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune(dangerous+"\n\t[2J世\"\\"))).Draw(t, "text")
		var table, fields, encoded strings.Builder
		if err := errors.Join(
			Table(&table, []string{"name"}, [][]any{{"x" + text + "\x9b"}}),
			Fields(&fields, []Field{{"name", text}}),
			JSON(&encoded, text),
		); err != nil {
			t.Fatal(err)
		}
		if all := table.String() + fields.String() + encoded.String(); strings.ContainsAny(all, dangerous) || !utf8.ValidString(all) {
			t.Fatalf("a terminal would obey %q", all)
		}
		if strings.Count(table.String(), "\n") != 2 {
			t.Fatalf("one row became %q", table.String())
		}
		var decoded string
		if err := json.Unmarshal([]byte(encoded.String()), &decoded); err != nil || decoded != text {
			t.Fatalf("JSON gave back %q, %v", decoded, err)
		}
	})
}
