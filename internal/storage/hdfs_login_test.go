package storage_test

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/kerberos"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/must"
)

const renewer = "rm/localhost@" + storagetest.Realm

func TestKerberos(t *testing.T) {
	for name, security := range map[string]storagetest.Security{
		"authentication": {},
		"integrity":      {RPCProtection: "integrity", DataProtection: "integrity"},
		"privacy":        {RPCProtection: "privacy", DataProtection: "privacy"},
		"aes": {RPCProtection: "authentication,privacy", Site: map[string]string{
			"dfs.encrypt.data.transfer": "true", "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			hdfs := storagetest.KerberizedHDFS(t, security)
			hdfs.KDC.LogIn(t, "ada", time.Hour)
			byCache := storage.Config{Hadoop: hdfs.Site, Kerberos: kerberos.FromCache()}
			byToken := storage.Config{Hadoop: hdfs.Site, Tokens: []yarnwire.Token{must.Get(byCache.GetToken(t.Context(), "hdfs:///", renewer))}}
			for login, config := range map[string]storage.Config{"cache": byCache, "keytab": hdfs.As("ada"), "token": byToken} {
				t.Run(login, func(t *testing.T) {
					store := storage.New(with(config, "fs.permissions.umask-mode", "077"))
					defer store.Close()
					checkLargeFile(t, store, hdfs.Root+"/"+login)
					checkFolders(t, store, hdfs.Root+"/"+login)
					wantError(t, read(t, hdfs.As("bob"), hdfs.Root+"/"+login+"/ab"), fs.ErrPermission, "")
					checkNoLessProtection(t, config, hdfs.Root+"-probe", name == "authentication" || name == "integrity")
				})
			}
			if name == "privacy" {
				t.Run("tokens", func(t *testing.T) { checkTokens(t, hdfs) })
				t.Run("refusals", func(t *testing.T) { checkRefusals(t, hdfs) })
				t.Run("failover", func(t *testing.T) {
					byToken.Tokens[0].Service = "ha-hdfs:ha"
					checkFailover(t, hdfs.Root, byToken)
				})
			}
		})
	}
}

func with(config storage.Config, keysAndValues ...string) storage.Config {
	given := config.Hadoop
	config.Hadoop = map[string]string{}
	maps.Copy(config.Hadoop, given)
	for i := 0; i < len(keysAndValues); i += 2 {
		config.Hadoop[keysAndValues[i]] = keysAndValues[i+1]
	}
	return config
}

func read(t *testing.T, config storage.Config, location string) error {
	store := storage.New(config)
	defer store.Close()
	_, _, err := store.ReadFile(t.Context(), location)
	return err
}

func wantError(t *testing.T, err, is error, text string) {
	t.Helper()
	if err == nil || is != nil && !errors.Is(err, is) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v %s", err, is, text)
	}
}

func checkNoLessProtection(t *testing.T, config storage.Config, file string, serverOffersLess bool) {
	t.Helper()
	must.Succeed(t, read(t, with(config, "hadoop.rpc.protection", "privacy,authentication", "dfs.data.transfer.protection", "privacy, authentication"), file))
	if serverOffersLess {
		wantError(t, read(t, with(config, "hadoop.rpc.protection", "privacy"), file), nil, "less protection than privacy")
		wantError(t, read(t, with(config, "dfs.data.transfer.protection", "privacy"), file), nil, "negotiating data protection")
	}
}

func checkTokens(t *testing.T, hdfs *storagetest.SecureHDFS) {
	ctx, manager, file := t.Context(), hdfs.As(renewer), hdfs.Root+"-probe"
	token := must.Get(hdfs.As("ada").GetToken(ctx, hdfs.Root, renewer))
	if expiry, err := manager.RenewToken(ctx, token); err != nil || time.Until(expiry).Round(time.Hour) != 24*time.Hour {
		t.Errorf("renewed until %v: %v", expiry, err)
	}
	_, err := hdfs.As("bob").RenewToken(ctx, token)
	wantError(t, err, storage.ErrNotRenewer, "")
	wantError(t, hdfs.As("bob").CancelToken(ctx, token), storage.ErrNotRenewer, "")

	// The first name node of this pair is down.
	pair := with(manager, "dfs.nameservices", "ha", "dfs.ha.namenodes.ha", "a,b", "dfs.namenode.rpc-address.ha.b", token.Service,
		"dfs.namenode.rpc-address.ha.a", relay(ctx, t, token.Service, func() bool { return false }))
	ofPair := must.Get(pair.GetToken(ctx, "hdfs://ha/", renewer))
	if _, err := pair.RenewToken(ctx, ofPair); err != nil || ofPair.Service != "ha-hdfs:ha" {
		t.Errorf("a token for %s: %v", ofPair.Service, err)
	}
	wantError(t, manager.CancelToken(ctx, ofPair), nil, `no name service "ha"`)

	job := storage.Config{Hadoop: hdfs.Site, Tokens: []yarnwire.Token{token}}
	must.Succeed(t, read(t, job, strings.Replace(file, "127.0.0.1", "localhost", 1)))
	must.Succeed(t, manager.CancelToken(ctx, token))
	wantError(t, read(t, job, file), storage.ErrTokenInvalid, "run kinit and submit the job again")
	_, err = manager.RenewToken(ctx, token)
	wantError(t, err, storage.ErrTokenInvalid, "")
	wantError(t, manager.CancelToken(ctx, token), storage.ErrTokenInvalid, "")
}

func checkRefusals(t *testing.T, hdfs *storagetest.SecureHDFS) {
	const key = "dfs.namenode.kerberos.principal"
	ada, file := hdfs.As("ada"), hdfs.Root+"-probe"
	must.Succeed(t, read(t, with(ada, key, "hdfs/_HOST@"+storagetest.Realm), file))
	must.Succeed(t, read(t, with(ada, key, "", key+".pattern", "*"), file))
	wantError(t, read(t, with(ada, key, "nn/_HOST", key+".pattern", "nn/*"), file), nil, "has the principal hdfs/localhost")
	wantError(t, read(t, storage.Config{Hadoop: hdfs.Site}, file), nil, "hadoopFileSystems=hdfs://"+must.Get(url.Parse(file)).Host)
	wantError(t, read(t, storage.Config{User: "ada"}, file), nil, "needs Kerberos")
	t.Setenv("KRB5CCNAME", t.TempDir()+"/none")
	wantError(t, read(t, storage.Config{Hadoop: hdfs.Site, Kerberos: kerberos.FromCache()}, file), nil, "there is no Kerberos ticket")
}

// checkNoFallback has Kerberos turned on for an HDFS that has none.
func checkNoFallback(t *testing.T, root string, config storage.Config) {
	config.Hadoop = map[string]string{"hadoop.security.authentication": "kerberos", "dfs.data.transfer.protection": "privacy"}
	wantError(t, read(t, config, root+"-probe"), ipc.ErrInsecure, "fallback-to-simple-auth-allowed")
	must.Succeed(t, read(t, with(config, "ipc.client.fallback-to-simple-auth-allowed", "true"), root+"-probe"))
}
