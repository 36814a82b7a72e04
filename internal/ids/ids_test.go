package ids

import (
	"testing"

	"pgregory.net/rapid"
)

func TestIDsHaveYARNsForm(t *testing.T) {
	application := Application{Cluster: 1767225600000, Sequence: 7}
	for want, id := range map[string]interface{ String() string }{
		"application_1767225600000_0007":              application,
		"container_1767225600000_0007_01_000002":      Container{Application: application, Attempt: 1, Sequence: 2},
		"container_e03_1767225600000_0007_12_1234567": Container{Application: application, Attempt: 12, Epoch: 3, Sequence: 1234567},
	} {
		if id.String() != want {
			t.Errorf("got %v, want %s", id, want)
		}
	}
}

func TestIDsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Container{
			Application: Application{rapid.Int64Min(0).Draw(t, "cluster"), rapid.Int32Min(0).Draw(t, "application")},
			Attempt:     rapid.Int32Min(0).Draw(t, "attempt"), Epoch: rapid.Int64Min(0).Draw(t, "epoch"), Sequence: rapid.Int64Min(0).Draw(t, "sequence"),
		}
		if got, err := ParseContainer(want.String()); got != want || err != nil {
			t.Fatalf("%v read back as %v, %v", want, got, err)
		}
		if got, err := ParseApplication(want.Application.String()); got != want.Application || err != nil {
			t.Fatalf("%v read back as %v, %v", want.Application, got, err)
		}
	})
}

func TestAnIDHasOneSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`container_(e[01]{1,3}_)?[01]{1,2}_([01]{3,5}|2147483648)_[01]{1,3}_[01]{5,7}_?`).Draw(t, "text")
		if id, err := ParseContainer(text); err == nil && id.String() != text {
			t.Fatalf("%s was read as %v", text, id)
		}
	})
}

func TestNothingThatCouldLeaveAFolderIsAccepted(t *testing.T) {
	for _, text := range []string{"", "..", "a/b", "application_1_0001/..", "application_1_0001_x/", "container_e01_1_0001_01_000001/x", "-rf"} {
		_, application := ParseApplication(text)
		_, container := ParseContainer(text)
		if application == nil || container == nil || CheckUser(text) == nil || CheckMachine(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
