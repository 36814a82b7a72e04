package auth

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	year       = 365 * 24 * time.Hour
	caLifetime = 30 * year
	// CertificateLifetime is how long a manager's or a node's certificate lasts. They are renewed long before.
	CertificateLifetime = year
	// Clocks differ between machines, and a certificate is used the moment that it is made.
	clockAllowance = 24 * time.Hour
)

// Authority issues a cluster's certificates.
type Authority struct {
	// Secrets is what a manager keeps in its authority file.
	Secrets *pb.Authority
	ca      tls.Certificate
}

// NewAuthority makes a new cluster's secrets. founder becomes its first administrator.
func NewAuthority(founder string) (*Authority, error) {
	if err := ids.CheckUser(founder); err != nil {
		return nil, err
	}
	ca, err := createCertificate(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "bobbin cluster " + rand.Text()[:8]},
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, caLifetime, nil)
	if err != nil {
		return nil, err
	}
	return OpenAuthority(&pb.Authority{Format: Format, Ca: ca, FirstKey: NewKey(1), Founder: founder, FounderSerial: rand.Text()})
}

// OpenAuthority takes up secrets that NewAuthority made.
func OpenAuthority(secrets *pb.Authority) (*Authority, error) {
	ca, err := KeyPair(secrets.GetCa())
	if err != nil {
		return nil, fmt.Errorf("read the cluster's CA: %w", err)
	}
	return &Authority{Secrets: secrets, ca: *ca}, nil
}

// Cluster describes the cluster whose managers listen at these addresses.
func (a *Authority) Cluster(managers []string) *pb.Cluster {
	return &pb.Cluster{Managers: managers, Ca: a.Secrets.Ca.Chain}
}

// ClusterID returns the id that a cluster was given when it was founded. The first release gave none, and a cluster of
// that release is known by its CA.
func ClusterID(given, ca string) string {
	return cmp.Or(given, fmt.Sprintf("%.8x", sha256.Sum256([]byte(ca))))
}

// FirstKeys is the keyring of a cluster that is yet to start, with which to make its first nodes' credentials.
func (a *Authority) FirstKeys() *Keyring { return NewKeyring(a.Secrets.FirstKey) }

// FounderToken is the first administrator's token.
func (a *Authority) FounderToken() string {
	id := &pb.Identity{Kind: pb.Identity_KIND_USER, User: a.Secrets.Founder, Serial: a.Secrets.FounderSerial}
	return a.FirstKeys().Sign(id).String()
}

// ManagerCertificate is also good for hosts, so that browsers accept it, and as a client's, which etcd's peers need.
// No other certificate is good as a client's.
func (a *Authority) ManagerCertificate(hosts ...string) (*pb.Certificate, error) {
	template := serverTemplate(ManagerServer)
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	certificate, err := createCertificate(template, CertificateLifetime, &a.ca)
	if err != nil {
		return nil, err
	}
	// A joining machine knows only the CA's fingerprint, and gets the CA from here.
	certificate.Chain += a.Secrets.Ca.Chain
	return certificate, nil
}

// ApplicationCertificate is for an attempt's driver and executors. They can't renew it, so it outlasts any application.
func (a *Authority) ApplicationCertificate(application string) (*pb.Certificate, error) {
	return createCertificate(serverTemplate(ApplicationServer(application)), 10*year, &a.ca)
}

// NodeCredentials makes all that a worker needs, from the cluster's root keys.
func (a *Authority) NodeCredentials(node string, root *Keyring, managers []string) (*pb.NodeCredentials, error) {
	if err := ids.CheckMachine(node); err != nil {
		return nil, err
	}
	template := serverTemplate(NodeServer(node))
	template.DNSNames = append(template.DNSNames, AnyNodeServer)
	certificate, err := createCertificate(template, CertificateLifetime, &a.ca)
	if err != nil {
		return nil, err
	}
	id := &pb.Identity{Kind: pb.Identity_KIND_NODE, Node: node, IssuedMs: time.Now().UnixMilli(), Serial: Edition(root, managers)}
	return &pb.NodeCredentials{
		Format:      Format,
		Cluster:     a.Cluster(managers),
		Node:        node,
		Token:       root.Sign(id).String(),
		Certificate: certificate,
		Keys:        root.ForNode(node).Keys(),
	}, nil
}

// Edition is the serial in a node's token. It changes with the keys and the managers that its credentials list,
// so the rm can tell from the token alone when to send new ones.
func Edition(root *Keyring, managers []string) string {
	contents := slices.Sorted(slices.Values(managers))
	for _, key := range root.keys {
		contents = append(contents, strconv.Itoa(int(key.Id)))
	}
	sum := sha256.Sum256([]byte(strings.Join(contents, ",")))
	return encoding.EncodeToString(sum[:6])
}

func serverTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
}

// createCertificate signs with the new key itself when ca is nil.
func createCertificate(template *x509.Certificate, lifetime time.Duration, ca *tls.Certificate) (*pb.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockAllowance), time.Now().Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("make a certificate for %s: %w", template.Subject.CommonName, err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return &pb.Certificate{
		Chain: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		Key:   string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}, nil
}
