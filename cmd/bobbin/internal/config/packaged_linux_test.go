package config_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/conf"
)

func TestPackagedFileShowsTheDefaults(t *testing.T) {
	packaged, err := os.ReadFile("../../../../deploy/config/bobbin.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := config.Default()
	want.Agent.StartKeeper, want.Keeper.AgentAccount = false, "bobbin"
	uncommented := regexp.MustCompile(`(?m)^  #(\w|  )`).ReplaceAll(packaged, []byte("  $1"))
	for _, text := range [][]byte{packaged, uncommented} {
		got := config.Default()
		if err := conf.DecodeYAML(text, got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	}
}
