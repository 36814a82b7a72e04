package kerberos_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/kerberos"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/must"
)

func wantRefusal(t *testing.T, login *kerberos.Login, text string) {
	t.Helper()
	if _, err := login.Open("hdfs", "localhost", ""); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestACacheThatCannotBeReadSaysWhatToDo(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KRB5_CONFIG", dir+"/none")
	must.Succeed(t, os.WriteFile(dir+"/cut", []byte{5}, 0o600))
	for name, want := range map[string]string{
		"KEYRING:persistent:1000": "of type KEYRING, and like Hadoop bobbin reads only files; run `export KRB5CCNAME=FILE:",
		"KCM:":                    "of type KCM",
		"FILE:" + dir + "/none":   "there is no Kerberos ticket in " + dir + "/none; run kinit",
		dir + "/cut":              "is damaged; run kinit",
	} {
		t.Setenv("KRB5CCNAME", name)
		wantRefusal(t, kerberos.FromCache(), want)
	}
}

func TestAKeytabOutlastsItsTicketsAndACacheDoesNot(t *testing.T) {
	kdc := storagetest.StartKDC(t)
	kdc.Keytab("hdfs/localhost")
	kdc.Keytab("hdfs/other")
	keytab := kdc.Keytab("rm")
	kdc.Admin("modprinc", "-maxlife", "2s", "rm")
	daemon, user := must.Get(kerberos.FromKeytab("rm", keytab, kdc.Config)), kerberos.FromCache()
	must.Get(daemon.Open("hdfs", "localhost", ""))
	// The running login now holds keys that the KDC no longer takes.
	kdc.Admin("ktadd", "-k", keytab, "rm")
	kdc.LogIn(t, "ada", 2*time.Second)
	must.Get(user.Open("hdfs", "localhost", ""))
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if _, err := user.Open("hdfs", "localhost", ""); err != nil {
			break
		}
	}
	wantRefusal(t, user, "the Kerberos ticket of ada@"+storagetest.Realm+" expired at ")
	must.Get(daemon.Open("hdfs", "other", ""))
	kdc.LogIn(t, "ada", time.Hour)
	must.Get(user.Open("hdfs", "localhost", ""))

	// Its only key is of a kind that gokrb5 doesn't ask for by itself.
	kdc.Admin("ktadd", "-k", keytab+"-sha2", "-e", "aes256-cts-hmac-sha384-192:normal", "rm")
	must.Get(must.Get(kerberos.FromKeytab("rm", keytab+"-sha2", kdc.Config)).Open("hdfs", "localhost", ""))

	if _, err := kerberos.FromKeytab("bob", keytab, kdc.Config); err == nil || !strings.Contains(err.Error(), "has no key for bob@") {
		t.Error(err)
	}
}
