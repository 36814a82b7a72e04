package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bobbin/bobbin/internal/hadoop/site"
)

// Keys are S3 credentials that a process has found for itself. It may lend them to others that work for it.
type Keys struct {
	credentials.Value
	Origin string // for errors
}

// stale leaves a margin below the five minutes by which an instance's new keys come before the old expire.
func (k Keys) stale() bool { return !k.Expiration.IsZero() && time.Until(k.Expiration) < 4*time.Minute }

func (c Config) s3Setting(bucket, key string) string {
	return site.BucketSetting(c.Hadoop, bucket, key)
}

// givenKeys returns those that the Config names for a bucket, which may be to use none.
func (c Config) givenKeys(bucket string) (_ Keys, given bool) {
	keys := func(origin, id, secret, token string) Keys {
		return Keys{credentials.Value{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token, SignerType: credentials.SignatureV4}, origin}
	}
	provider, _, _ := strings.Cut(c.s3Setting(bucket, "aws.credentials.provider"), ",")
	switch id := c.s3Setting(bucket, "access.key"); {
	case strings.Contains(provider, "Anonymous"):
		return Keys{Origin: "no keys, as fs.s3a.aws.credentials.provider says"}, true
	case id != "":
		return keys("fs.s3a.access.key", id, c.s3Setting(bucket, "secret.key"), c.s3Setting(bucket, "session.token")), true
	case c.Env["AWS_ACCESS_KEY_ID"] != "":
		return keys("AWS_ACCESS_KEY_ID", c.Env["AWS_ACCESS_KEY_ID"], c.Env["AWS_SECRET_ACCESS_KEY"], c.Env["AWS_SESSION_TOKEN"]), true
	}
	return Keys{}, false
}

// WithOwnKeys adds the keys of this process's AWS profile or role, if the location is on S3 and c has none for it.
// For one on HDFS it adds the tokens of [SetOwnTokens].
// Only a process that works for itself may call it: a daemon would lend its own access to a job.
func (c Config) WithOwnKeys(ctx context.Context, location string) (_ Config, err error) {
	if root, _ := split(location); isS3(root) {
		if _, given := c.givenKeys(Base(root)); !given {
			c.Own, err = own.keys(ctx)
		}
	} else if file := ownTokens.Load(); file != nil && strings.HasPrefix(root, "hdfs:") {
		return c.WithTokens(*file)
	}
	return c, err
}

// identity is who this process is to AWS.
type identity struct {
	mu      sync.Mutex
	found   Keys
	foundAt time.Time
}

var own = new(identity)

func (i *identity) keys(ctx context.Context) (Keys, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if (i.found.AccessKeyID == "" || i.found.stale()) && time.Since(i.foundAt) > time.Minute {
		found, err := findKeys(ctx)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return Keys{}, err
		}
		i.found, i.foundAt = found, time.Now()
	}
	return i.found, nil
}

// findKeys looks in the order of AWS's own tools. What the environment or a profile names must work, or the job
// would run as somebody else; the rest need not be there.
func findKeys(ctx context.Context) (Keys, error) {
	patient := &http.Client{Timeout: time.Minute}
	if profile := cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE")); profile != "" {
		return profileKeys(ctx, profile, patient)
	}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		return keysFrom(ctx, &credentials.IAM{Endpoint: os.Getenv("AWS_ENDPOINT_URL_STS")}, patient, "the web identity's role")
	}
	if keys, err := profileKeys(ctx, "default", patient); !errors.Is(err, errNobody) {
		return keys, err
	}
	// The machine's own services are never behind a proxy, and answer at once if they are there.
	direct := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	if os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		return keysFrom(ctx, new(credentials.IAM), direct, "the container's role")
	}
	if !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		if keys, err := keysFrom(ctx, instanceRole(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")), direct, "the instance's role"); err == nil {
			return keys, nil
		}
	}
	return Keys{Origin: "no keys, since there is no role, and no default profile with any"}, nil
}

func instanceRole(endpoint string) *credentials.IAM {
	return &credentials.IAM{Endpoint: strings.TrimSuffix(endpoint, "/")}
}

func keysFrom(ctx context.Context, provider credentials.Provider, client *http.Client, origin string) (Keys, error) {
	value, err := provider.RetrieveWithCredContext(&credentials.CredContext{Context: ctx, Client: client})
	if err == nil && value.AccessKeyID == "" {
		err = errors.New("it has none; " + exportKeys)
	}
	if err != nil {
		return Keys{}, fmt.Errorf("get S3 keys from %s: %w", origin, err)
	}
	return Keys{value, origin}, nil
}

// provider gives the client its keys. Once those that it began with are about to expire, it has this process find its own.
type provider struct{ Keys }

func (p *provider) IsExpired() bool { return p.stale() }

func (p *provider) Retrieve() (credentials.Value, error) { return p.RetrieveWithCredContext(nil) }

func (p *provider) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	if p.stale() {
		fresh, err := own.keys(context.Background())
		if fresh.AccessKeyID != "" {
			p.Keys = fresh
		} else if time.Now().After(p.Expiration) {
			return credentials.Value{}, errors.Join(fmt.Errorf("the S3 keys from %s have expired, and this machine has none of its own; "+
				"give the nodes a role, or use keys that last longer", p.Origin), err)
		}
	}
	if p.AccessKeyID == "" {
		return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
	}
	return p.Value, nil
}
