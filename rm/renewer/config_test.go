package renewer

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

const (
	secure    = `<property name="hadoop.security.authentication" value="kerberos"/>`
	principal = `<property name="dfs.namenode.kerberos.principal" value="nn/_HOST@R"/>`
	nameNodes = `<property name="fs.defaultFS" value="hdfs://localhost"/><property name="dfs.ha.namenodes.lake" value="a"/>
		<property name="dfs.namenode.rpc-address.lake.a" value="127.0.0.2:9000"/>`
)

func configWith(t *testing.T, properties string) Config {
	keys, dir := keytab.New(), t.TempDir()
	must.Do(keys.AddEntry("rm/localhost", "R", "password", time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96))
	must.Do(clientconf.Folder{
		"keytab": must.Get(keys.Marshal()), "krb5.conf": []byte("[libdefaults]\ndefault_realm = R\n"),
		"core-site.xml": []byte("<configuration>" + properties + "</configuration>"),
	}.Write(dir, 0o600))
	return Config{Principal: "rm/_HOST", Keytab: dir + "/keytab", Krb5Conf: dir + "/krb5.conf", HadoopConfDir: dir}
}

func TestSettingsAreChecked(t *testing.T) {
	good := configWith(t, secure+principal+nameNodes)
	for _, host := range []string{"LocalHost", "127.0.0.1"} {
		if _, got, err := good.Open(t.Context(), host); got != "rm/localhost@R" || err != nil {
			t.Errorf("on %s: got %q, %v", host, got, err)
		}
	}
	stranger, lost := good, good
	stranger.Principal, lost.Keytab = "yarn/_HOST@R", os.DevNull+"/keytab"
	for want, config := range map[string]Config{
		"needs all of":                    {Principal: "rm"},
		"no key for yarn/localhost@R":     stranger,
		lost.Keytab:                       lost,
		"hadoop.security.authentication":  configWith(t, principal+nameNodes),
		"names no name node":              configWith(t, secure+principal),
		"dfs.namenode.kerberos.principal": configWith(t, secure+nameNodes),
	} {
		if _, _, err := config.Open(t.Context(), "localhost"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATokenOnlyPicksAmongTheOperatorsNameNodes(t *testing.T) {
	hdfs, _, err := configWith(t, secure+principal+nameNodes).Open(t.Context(), "localhost")
	must.Do(err)
	for service, want := range map[string]string{
		"ha-hdfs:lake": "ha-hdfs:lake", "LOCALHOST:8020": "localhost:8020", "127.0.0.1:8020": "localhost:8020", "127.0.0.2:9000": "127.0.0.2:9000",
		"ha-hdfs:localhost": "", "127.0.0.1:9000": "", "127.0.0.3:8020": "", "lake": "", "": "",
	} {
		if got, err := Configured(hdfs).(*configured).pick(t.Context(), service); got != want || errors.Is(err, errNotOurs) != (want == "") {
			t.Errorf("%q: got %q, %v", service, got, err)
		}
	}
}

func TestManagersThatCannotRenewAreNamed(t *testing.T) {
	got := Mismatches([]*pb.Manager{{Name: "a"}, {Name: "b", Principal: "rm/b@R"}, {Name: "c", Principal: "rm/c@R"}, {Name: "d", Principal: "yarn/d@R"}})
	if len(got) != 2 || !strings.HasPrefix(got[0], "manager a has no") || !strings.HasPrefix(got[1], "manager d logs in as") {
		t.Errorf("got %q", got)
	}
	if got := Mismatches([]*pb.Manager{{Name: "a"}}); got != nil {
		t.Errorf("with no Kerberos: %q", got)
	}
}
