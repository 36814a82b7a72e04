package yarnwire

import (
	"strings"
	"testing"
	"time"
)

// As a name node writes it: ada's, for rm to renew, issued at 2^40 ms for 65,536 ms, the 300th, signed by key 2.
const adasIdentifier = "\x00\x03ada\x02rm\x00" + "\x8a\x01\x00\x00\x00\x00\x00" + "\x8a\x01\x00\x00\x01\x00\x00" + "\x8e\x01\x2c" + "\x02"

func TestADelegationIsRead(t *testing.T) {
	want := Delegation{Owner: "ada", Renewer: "rm", Issued: time.UnixMilli(1 << 40), MaxLife: time.UnixMilli(1<<40 + 1<<16), Sequence: 300}
	if got, err := ParseDelegation([]byte(adasIdentifier)); got != want || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"", "\x01" + adasIdentifier[1:], adasIdentifier[:len(adasIdentifier)-1], adasIdentifier + strings.Repeat(" ", MaxDelegation)} {
		if got, err := ParseDelegation([]byte(bad)); err == nil {
			t.Errorf("%.40q was read as %v", bad, got)
		}
	}
}

func TestAStagingTokenIsTheSameAsADelegation(t *testing.T) {
	plain := StagingToken("CAEQAQ.BBBA")
	dressed := plain.AsDelegation(time.Now())
	if _, err := ParseDelegation(dressed.Identifier); err != nil {
		t.Error(err)
	}
	for _, token := range []Token{plain, dressed} {
		if got, err := ParseURLToken(token.URLText()); got.String() != "CAEQAQ.BBBA" || err != nil {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func FuzzDelegation(f *testing.F) {
	f.Add([]byte(adasIdentifier))
	f.Fuzz(func(t *testing.T, identifier []byte) {
		parsed, err := ParseDelegation(identifier)
		if err != nil {
			return
		}
		if again, err := ParseDelegation(parsed.Bytes()); again != parsed || err != nil {
			t.Fatalf("%v reads back as %v: %v", parsed, again, err)
		}
	})
}
