package format

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/storage"
)

// StoreOf returns where a path leads, and the store through which a read with these settings would reach it.
func StoreOf(ctx context.Context, path string, values settings.Values) (location string, _ *storage.Store, err error) {
	location, access, err := reach(ctx, path, values)
	if err != nil {
		return "", nil, err
	}
	return location, storeFor(access), nil
}

// UsersStoreOf is StoreOf for a job that has yet to be submitted, and so has no tokens. The caller closes the Store.
func UsersStoreOf(ctx context.Context, path string, values settings.Values) (location string, _ *storage.Store, err error) {
	location, access, err := reach(ctx, path, values)
	if err == nil {
		access, err = access.WithUsersLogin()
	}
	return location, storage.New(access), err
}
