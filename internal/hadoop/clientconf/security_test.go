package clientconf

import (
	"encoding/pem"
	"errors"
	"os"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/site"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestProtectionKeepsTheUsersAndAddsNoLowerOne(t *testing.T) {
	for theirs, want := range map[string]string{
		"": "privacy,authentication", "integrity": "privacy,integrity", "PRIVACY": "privacy", "authentication, privacy": "privacy,authentication",
	} {
		if got := Protection(theirs); got != want {
			t.Errorf("%q became %q, want %q", theirs, got, want)
		}
	}
}

func TestWithKerberosClientsNameTheManagersAsRenewer(t *testing.T) {
	dir := t.TempDir()
	must.Do(Folder{
		"core-site.xml": []byte(`<configuration><property name="hadoop.security.authentication" value="kerberos"/>
			<property name="hadoop.rpc.protection" value="integrity" final="true"/></configuration>`),
		"yarn-site.xml": []byte(`<configuration><property name="yarn.resourcemanager.principal" value="yarn/_HOST@OLD" final="true"/></configuration>`),
	}.Write(dir, 0o600))
	target := Target{
		Dir: t.TempDir(), CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE"})),
		Managers: []*pb.Manager{{Address: "127.0.0.1:1"}, {Address: "127.0.0.1:2", Principal: "rm/b@NEW"}},
	}
	user := readAsUsers(t, dir)
	if _, err := user.Write(target); !errors.Is(err, errNotFinalized) {
		t.Errorf("before the upgrade is finalised: %v", err)
	}
	target.Finalized = true
	copied := must.Get(user.Write(target))["HADOOP_CONF_DIR"]
	var sites site.Configuration
	for _, name := range []string{"/core-site.xml", "/yarn-site.xml"} {
		must.Do(sites.Add(must.Get(os.ReadFile(copied + name))))
	}
	if got := sites.Values(); got["yarn.resourcemanager.principal"] != "rm/b@NEW" || got[protectionKey] != "privacy,integrity" {
		t.Errorf("got %v", got)
	}
}
