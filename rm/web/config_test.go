package web

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/internal/auth"
)

func TestBrowsersGetTheOperatorsCertificateAsItIsRenewed(t *testing.T) {
	dir, own := t.TempDir(), new(tls.Certificate)
	config := Config{Certificate: filepath.Join(dir, "chain.pem"), Key: filepath.Join(dir, "key.pem")}
	clusterTLS := auth.ServerTLS(func() *tls.Certificate { return own })
	if _, err := config.tls(clusterTLS); err == nil {
		t.Fatal("missing files were accepted")
	}
	operator, err := auth.NewAuthority("operator")
	if err != nil {
		t.Fatal(err)
	}
	var served *tls.Config
	for _, host := range []string{"first.test", "renewed.test"} {
		issued, err := operator.ManagerCertificate(host)
		err = errors.Join(err, os.WriteFile(config.Certificate, []byte(issued.GetChain()), 0o600), os.WriteFile(config.Key, []byte(issued.GetKey()), 0o600))
		if served == nil && err == nil {
			served, err = config.tls(clusterTLS)
		}
		if err != nil {
			t.Fatal(err)
		}
		forBrowser, _ := served.GetCertificate(&tls.ClientHelloInfo{ServerName: host})
		forRelay, _ := served.GetCertificate(&tls.ClientHelloInfo{ServerName: auth.ManagerServer})
		if err := forBrowser.Leaf.VerifyHostname(host); err != nil || forRelay != own {
			t.Fatalf("the wrong certificate is served: %v", err)
		}
	}
}
