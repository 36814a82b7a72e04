package format

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format/commit"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/storage"
)

// resolve is reach for a path that is to be read.
func resolve(ctx context.Context, path string, values settings.Values) (location string, access storage.Config, err error) {
	if location, access, err = reach(ctx, path, values); err != nil {
		return location, access, err
	}
	attemptOf(values).Reads(location)
	return location, access, commit.Restore(ctx, storeFor(access), location)
}

// reach returns a path's location and the driver's means to reach it. Those travel with the tasks, so executors
// need no credentials or Hadoop files of their own.
func reach(ctx context.Context, path string, values settings.Values) (location string, access storage.Config, err error) {
	if location, err = storage.Resolve(path); err != nil || storage.IsLocal(location) {
		return location, storage.Config{Permissions: values.Permissions()}, err
	}
	hadoop, err := site.Settings(values.Prefixed(settings.HadoopPrefix))
	if err != nil {
		return "", access, err
	}
	access = storage.Config{Hadoop: hadoop, Env: map[string]string{}, User: os.Getenv("HADOOP_USER_NAME")}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			access.Env[name] = value
		}
	}
	if account, err := user.Current(); err == nil {
		access.User = cmp.Or(access.User, account.Username)
	}
	access, err = access.WithOwnKeys(ctx, location)
	return location, access, err
}

// stores keeps connections open from one task to the next. A job has one or two configurations in all, and
// one more each time that its keys expire.
var stores sync.Map

func storeFor(access storage.Config) *storage.Store {
	key := fmt.Sprintf("%q %q %q %q %q %o", access.Hadoop, access.Env, access.User, access.Own.AccessKeyID, access.Tokens, access.Permissions)
	store, _ := stores.LoadOrStore(key, storage.New(access))
	return store.(*storage.Store) //nolint:forcetypeassert // the map holds nothing else
}

// attempts has one for a driver, whose sessions all share it.
var attempts sync.Map

// attemptOf returns nil for a driver that can't run again.
func attemptOf(values settings.Values) *commit.Attempt {
	application, number := values.Attempt()
	if number == 0 {
		return nil
	}
	attempt, _ := attempts.LoadOrStore(fmt.Sprint(application, " ", number), commit.NewAttempt(application, number))
	return attempt.(*commit.Attempt) //nolint:forcetypeassert // the map holds nothing else
}

// HasFiles reports whether a path is a file, or a folder with anything in it.
func HasFiles(ctx context.Context, path string, values settings.Values) (bool, error) {
	location, access, err := reach(ctx, path, values)
	if err != nil {
		return false, err
	}
	entry, err := storeFor(access).Stat(ctx, location)
	if err != nil || !entry.Dir {
		return err == nil, ignoreAbsent(err)
	}
	entries, err := storeFor(access).List(ctx, location)
	return len(entries) > 0, err
}

// Remove deletes a table's folder, if it is there.
func Remove(ctx context.Context, path string, values settings.Values) error {
	location, access, err := reach(ctx, path, values)
	if err = cmp.Or(err, checkOverwrite(location)); err != nil {
		return err
	}
	return storeFor(access).RemoveAll(ctx, location)
}
