package storagetest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Realm is that of every KDC.
const Realm = "BOBBIN.TEST"

// KDC is MIT's Kerberos server.
type KDC struct {
	// Config is the path of its clients' krb5.conf, which turns DNS off.
	Config string

	t           testing.TB
	dir, prefix string
}

// StartKDC runs the programs in the bin and sbin of $BOBBIN_TEST_KRB5.
func StartKDC(t testing.TB) *KDC {
	t.Helper()
	prefix := os.Getenv("BOBBIN_TEST_KRB5")
	if prefix == "" {
		t.Skip("Kerberos is not tested: BOBBIN_TEST_KRB5 is not set (see docs/files.md)")
	}
	dir, address := t.TempDir(), "127.0.0.1:"+FreePorts(t, 1)[0]
	k := &KDC{Config: dir + "/krb5.conf", t: t, dir: dir, prefix: prefix}
	write(t, k.Config, fmt.Sprintf(`[libdefaults]
default_realm = %s
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
%[1]s = {
  kdc = %s
}
`, Realm, address))
	write(t, dir+"/kdc.conf", fmt.Sprintf(`[realms]
%s = {
  kdc_listen = %s
  kdc_tcp_listen = %[2]s
  database_name = %s/principals
  key_stash_file = %[3]s/stash
  default_principal_flags = +preauth
}
[logging]
default = STDERR
`, Realm, address, dir))
	k.run("sbin/kdb5_util", "create", "-s", "-P", "for tests")
	start(t, dir, k.env(), prefix+"/sbin/krb5kdc", "-n")
	await(t, dir, func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return k
}

func (k *KDC) env() []string {
	return []string{"KRB5_CONFIG=" + k.Config, "KRB5_KDC_PROFILE=" + k.dir + "/kdc.conf", "KRB5RCACHEDIR=" + k.dir, "KRB5CCNAME=FILE:" + k.dir + "/unused"}
}

func (k *KDC) run(program string, args ...string) {
	k.t.Helper()
	command := exec.CommandContext(k.t.Context(), filepath.Join(k.prefix, program), args...)
	command.Env = k.env()
	if output, err := command.CombinedOutput(); err != nil {
		k.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
}

// Admin runs one of kadmin's commands.
func (k *KDC) Admin(command ...string) {
	k.t.Helper()
	k.run("sbin/kadmin.local", append([]string{"-p", "admin"}, command...)...)
}

// Keytab returns the path of a principal's keytab. The first call makes the principal.
func (k *KDC) Keytab(principal string) string {
	k.t.Helper()
	path := filepath.Join(k.dir, url.QueryEscape(principal)+".keytab")
	if _, err := os.Stat(path); err != nil {
		k.Admin("addprinc", "-randkey", principal)
		k.Admin("ktadd", "-k", path, principal)
	}
	return path
}

// Kinit gets a user a ticket in a cache of its own, and returns the variables that lead to it, as NAME=VALUE.
func (k *KDC) Kinit(user string, lifetime time.Duration) []string {
	k.t.Helper()
	cache := "FILE:" + k.t.TempDir() + "/cache"
	k.run("bin/kinit", "-k", "-t", k.Keytab(user), "-c", cache, "-l", fmt.Sprint(int(lifetime.Seconds()), "s"), user)
	return []string{"KRB5CCNAME=" + cache, "KRB5_CONFIG=" + k.Config}
}

// LogIn is Kinit for this process and its children, until the test ends.
func (k *KDC) LogIn(t testing.TB, user string, lifetime time.Duration) {
	t.Helper()
	for _, variable := range k.Kinit(user, lifetime) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}
