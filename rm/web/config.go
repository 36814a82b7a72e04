package web

import (
	"crypto/tls"
	"fmt"

	"github.com/bobbin/bobbin/internal/auth"
)

// Config is `rm.web`.
type Config struct {
	// Address has the pages, the JSON API and the metrics. ProxyAddress has running applications' own UIs.
	// Empty means rm.address with its port raised by 3 and by 4, which by default is :7443 and :7444.
	Address      string `yaml:"address,omitempty"`
	ProxyAddress string `yaml:"proxyAddress,omitempty"`
	// Certificate and Key are PEM files with which browsers trust the pages.
	// Without them the cluster's own CA vouches for the pages, and `bobbin ui` relays them.
	Certificate string `yaml:"certificate,omitempty"`
	Key         string `yaml:"key,omitempty"`
}

// tls adds the operator's certificate to the cluster's own, which those who ask for it by name still get.
func (c Config) tls(own *tls.Config) (*tls.Config, error) {
	if c.Certificate == "" && c.Key == "" {
		return own, nil
	}
	first, err := tls.LoadX509KeyPair(c.Certificate, c.Key)
	if err != nil {
		return nil, fmt.Errorf("rm.web.certificate and rm.web.key: %w", err)
	}
	both := own.Clone()
	both.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == auth.ManagerServer {
			return own.GetCertificate(hello)
		}
		// Read at each handshake, so a renewal needs no restart. The two files don't match while one is under way.
		if renewed, err := tls.LoadX509KeyPair(c.Certificate, c.Key); err == nil {
			return &renewed, nil
		}
		return &first, nil
	}
	return both, nil
}
