package ast

import "testing"

func query(site Site, name string) *Relation {
	numbers := At(site, Range{End: 9, Step: 1, Partitions: 2})
	kept := At(site, Filter{Condition: NewCall(">", ParseName(name, nil).At(site), NewCall("abs", ParseName("id", numbers)))}, numbers)
	return At(site, Union{}, kept, kept)
}

func TestFormatPrintsASharedRelationOnce(t *testing.T) {
	want := "#1 Range End=9 Step=1 Partitions=2\n#2 Filter(#1) Condition=(t.`a.b` > abs(#1.id))\n#3 Union(#2, #2)\n"
	if got := Format(query("line 1", "t.`a.b`")); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestEqualIgnoresOnlyWhereAQueryWasWritten(t *testing.T) {
	if !Equal(query("line 1", "a.b"), query("line 2", "`a`.b")) {
		t.Error("the same query differs")
	}
	if Equal(query("", "a.b"), query("", "`a.b`")) {
		t.Error("a name with a dot equals an alias and a name")
	}
}
