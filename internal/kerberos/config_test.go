package kerberos

import (
	"os"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestIncludedFilesCount(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.Mkdir(dir+"/more", 0o700))
	for name, text := range map[string]string{
		"main":        "includedir " + dir + "/more\n[libdefaults]\ndefault_realm = A\ndns_lookup_kdc = false\n[realms]\nA = {\nkdc = a\n}\n",
		"more/b.conf": "[libdefaults]\ndefault_realm = B\n[realms]\nB = {\nkdc = b:89\n}\n",
		"more/b.old":  "[realms]\nB = {\nkdc = old\n}\n",
		"loop":        "include " + dir + "/loop",
	} {
		must.Succeed(t, os.WriteFile(dir+"/"+name, []byte(text), 0o600))
	}
	config := must.Get(loadConfig(dir + "/absent:" + dir + "/main"))
	for realm, want := range map[string]string{"": "a:88", "B": "b:89"} {
		if _, kdcs, err := config.GetKDCs(realm, true); kdcs[1] != want {
			t.Errorf("%q has the KDCs %v: %v", realm, kdcs, err)
		}
	}
	for name, want := range map[string]string{"loop": "more than 100 files", "absent": "no Kerberos configuration"} {
		if _, err := loadConfig(dir + "/" + name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(defaults + "\n[realms]\nA = {\nkdc = a\n}\n}\n[domain_realm]\n.a = A")
	f.Fuzz(func(t *testing.T, text string) {
		if config, err := parseConfig(text); (config == nil) == (err == nil) {
			t.Fatalf("got %v, %v", config, err)
		}
	})
}
