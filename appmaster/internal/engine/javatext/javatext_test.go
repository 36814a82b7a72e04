package javatext_test

import (
	"testing"

	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
	"github.com/bobbin/bobbin/test/must"
)

func TestDigitsRoundInDecimal(t *testing.T) {
	for _, c := range []struct {
		x      float64
		toEven bool
		want   string
	}{{1234.565, false, "1,234.57"}, {1234.565, true, "1,234.56"}, {999.995, false, "1,000.00"}, {0.004, false, "0.00"}} {
		digits := new(javatext.Digits).SetFloat(c.x).Round(2, c.toEven)
		if got := string(digits.AppendWhole(nil, 1, 3)) + "." + string(digits.AppendFraction(nil, 2)); got != c.want {
			t.Errorf("%v, to even %v: got %s, want %s", c.x, c.toEven, got, c.want)
		}
	}
}

func TestCharsetsRefuseWhatTheyLack(t *testing.T) {
	for name, hasEuro := range map[string]bool{"utf-16le": true, "UTF-16": true, "ISO-8859-1": false} {
		charset := must.Get(javatext.CharsetNamed(name))
		encoded, _ := charset.Encode(nil, []byte("café"))
		decoded, _ := charset.Decode(nil, encoded)
		if _, ok := charset.Encode(nil, []byte("€")); ok != hasEuro || string(decoded) != "café" {
			t.Errorf("%s gave back %q, and for the euro sign %v", name, decoded, ok)
		}
	}
}

func TestAURIKeepsItsEscapes(t *testing.T) {
	u, ok := javatext.ParseURI("https://ada@example.com:8443/a%20b?")
	if !ok || u.Host.Text != "example.com" || u.UserInfo.Text != "ada" || u.Path.Text != "/a%20b" || !u.Query.Present || u.Fragment.Present {
		t.Errorf("got %+v, %v", u, ok)
	}
	if _, ok := javatext.ParseURI("https://example.com/a b"); ok {
		t.Error("a space was accepted")
	}
}
