// Package kerberos logs in to a Kerberos realm, from a user's ticket cache or a daemon's keytab, and opens sessions with its services.
package kerberos

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A Login gets tickets for one principal. It reads its files again whenever the tickets that it has no longer work,
// so it outlasts their expiry and a change of keys. It is safe for many goroutines.
type Login struct {
	principal string
	open      func() (*client.Client, error)

	mu     sync.Mutex
	client *client.Client // nil until it is first needed
}

// FromKeytab checks that a keytab has a principal's key, without calling the KDC. A principal with no realm is in the
// default one. If configFile is empty, krb5.conf is found as kinit finds it.
func FromKeytab(principal, keytabFile, configFile string) (*Login, error) {
	open := func() (*client.Client, error) { return openKeytab(principal, keytabFile, configFile) }
	first, err := open()
	if err != nil {
		return nil, err
	}
	return &Login{principal: first.Credentials.UserName() + "@" + first.Credentials.Realm(), open: open}, nil
}

// FromCache uses the ticket that kinit left. It reads nothing until a ticket is needed.
func FromCache() *Login { return &Login{open: openCache} }

var errExpired = errors.New("expired")

// CacheExpired returns an error only if kinit has left a ticket, and that has expired.
func CacheExpired() error {
	if _, err := openCache(); errors.Is(err, errExpired) {
		return err
	}
	return nil
}

// Principal is the full name of a keytab's Login.
func (l *Login) Principal() string { return l.principal }

func openKeytab(principal, keytabFile, configFile string) (*client.Client, error) {
	config, err := loadConfig(configFile)
	if err != nil {
		return nil, err
	}
	keys, err := keytab.Load(keytabFile)
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a keytab", keytabFile) // gokrb5's error would show the keys.
	}
	// Of keys that were written in the same second, gokrb5 takes the first.
	sort.SliceStable(keys.Entries, func(a, b int) bool { return keys.Entries[a].KVNO > keys.Entries[b].KVNO })
	name, realm, hasRealm := strings.Cut(principal, "@")
	if !hasRealm {
		realm = config.LibDefaults.DefaultRealm
	}
	// The KDC answers with the first kind of key that it is asked for and has, so the keytab's go first.
	var held, others []int32
	for _, kind := range config.LibDefaults.DefaultTktEnctypeIDs {
		if _, _, err := keys.GetEncryptionKey(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, name), realm, 0, kind); err == nil {
			held = append(held, kind)
		} else {
			others = append(others, kind)
		}
	}
	if config.LibDefaults.DefaultTktEnctypeIDs = append(held, others...); held == nil {
		return nil, fmt.Errorf("%s has no key for %s@%s; `klist -ke` shows what it has", keytabFile, name, realm)
	}
	return client.NewWithKeytab(name, realm, keys, config, client.DisablePAFXFAST(true)), nil
}

var cacheType = regexp.MustCompile(`^([A-Za-z]+):(.*)`)

// cacheFile is where Hadoop looks, which is not always where kinit writes.
func cacheFile() (path string, err error) {
	usual, name := fmt.Sprint("/tmp/krb5cc_", os.Getuid()), os.Getenv("KRB5CCNAME")
	match := cacheType.FindStringSubmatch(name)
	switch {
	case name == "":
		return usual, nil
	case match == nil:
		return name, nil
	case strings.EqualFold(match[1], "FILE"):
		return match[2], nil
	}
	return "", fmt.Errorf("KRB5CCNAME names a ticket cache of type %s, and like Hadoop bobbin reads only files; run `export KRB5CCNAME=FILE:%s`, then kinit", match[1], usual)
}

func openCache() (_ *client.Client, err error) {
	path, err := cacheFile()
	if err != nil {
		return nil, err
	}
	defer func() {
		if recover() != nil { // gokrb5 doesn't check the lengths in the file.
			err = fmt.Errorf("the ticket cache %s is damaged; run kinit", path)
		}
	}()
	cache, err := credentials.LoadCCache(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no Kerberos ticket in %s; run kinit, after `export KRB5CCNAME=FILE:%[1]s` if klist shows another cache", path)
	} else if err != nil {
		return nil, fmt.Errorf("read the ticket cache %s: %w; run kinit", path, err)
	}
	realm := cache.GetClientRealm()
	ticket, ok := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm))
	if !ok {
		return nil, fmt.Errorf("the ticket cache %s has no ticket to log in with; run kinit", path)
	} else if time.Now().After(ticket.EndTime) {
		return nil, fmt.Errorf("the Kerberos ticket of %s@%s %w at %s; run kinit",
			cache.GetClientPrincipalName().PrincipalNameString(), realm, errExpired, ticket.EndTime.Format(time.DateTime+" MST"))
	}
	config, err := loadConfig("")
	if err != nil {
		return nil, err
	}
	opened, err := client.NewFromCCache(cache, config, client.DisablePAFXFAST(true))
	if err != nil {
		return nil, fmt.Errorf("read the ticket cache %s: %w; run kinit", path, err)
	}
	return opened, nil
}

// Open starts a session with service/host. If realm is empty, krb5.conf tells it.
func (l *Login) Open(service, host, realm string) (Session, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var ticket messages.Ticket
	var key types.EncryptionKey
	get := func() (err error) {
		if realm != "" {
			l.client.Config.DomainRealm[host] = realm
		}
		ticket, key, err = l.client.GetServiceTicket(service + "/" + host)
		return err
	}
	if l.client == nil || get() != nil {
		fresh, err := l.open()
		if err != nil {
			return Session{}, err
		}
		if l.client != nil {
			l.client.Destroy()
		}
		l.client = fresh
		if err := get(); err != nil {
			return Session{}, fmt.Errorf("get a Kerberos ticket for %s/%s as %s: %w", service, host, fresh.Credentials.UserName(), err)
		}
	}
	return newSession(l.client.Credentials, ticket, key)
}
