package auth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	pb "github.com/bobbin/bobbin/proto"
)

// ManagerServer is the name in every manager's certificate.
const ManagerServer = "rm.bobbin"

// NodeServer is the name in the certificate of a node's agent and shuffle service.
func NodeServer(node string) string { return node + ".node.bobbin" }

// ApplicationServer is the name in the certificate of an application's driver and executors.
func ApplicationServer(application string) string { return application + ".application.bobbin" }

// KeyPair parses a certificate for use by a server.
func KeyPair(certificate *pb.Certificate) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(certificate.GetChain()), []byte(certificate.GetKey()))
	return &pair, err
}

// ServerTLS asks current for the certificate at each handshake, so a renewed one needs no restart.
func ServerTLS(current func() *tls.Certificate) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current(), nil },
	}
}

// Trust is a cluster's CA, as a client uses it.
type Trust struct{ roots *x509.CertPool }

// NewTrust reads a CA in PEM.
func NewTrust(ca string) (Trust, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(ca)) {
		return Trust{}, errors.New("the cluster's CA is not a certificate in PEM")
	}
	return Trust{roots}, nil
}

// ClientTLS accepts only the server with this name: ManagerServer, a NodeServer or an ApplicationServer.
func (t Trust) ClientTLS(server string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: t.roots, ServerName: server}
}
