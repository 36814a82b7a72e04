// Package appfiles reads an application's files on this node's work disks, for the front doors of Spark and MapReduce.
// The job can change any of them, so none is trusted, and no link is followed.
package appfiles

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/spark"
)

const maxSecret = 1 << 10

// Application is one application's files. An ID that a client gave is safe to use once Secret has succeeded.
type Application struct {
	ID    string
	Disks []string
}

// Dir is the application's folder, beneath each disk.
func (a Application) Dir() string { return filepath.Join("apps", a.ID) }

// RecordDir is the one folder of the application's that this service can write to.
func (a Application) RecordDir() string { return filepath.Join(a.Dir(), "shuffle") }

// ReadRecord reads the newest copy. A disk that was out of use when a later attempt came has the earlier one's.
func (a Application) ReadRecord(name string, limit int64) ([]byte, error) {
	var newest *os.File
	var written time.Time
	var failure error
	for _, disk := range a.Disks {
		file, _, err := beneath.Open(disk, filepath.Join(a.RecordDir(), name))
		if err != nil {
			failure = err
			continue
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err != nil {
			failure = err
		} else if newest == nil || info.ModTime().After(written) {
			newest, written = file, info.ModTime()
		}
	}
	if newest == nil {
		return nil, failure
	}
	return io.ReadAll(io.LimitReader(newest, limit))
}

// Secret reads the record in which the agent left a secret.
func (a Application) Secret(name string) ([]byte, error) {
	if _, err := ids.ParseApplication(a.ID); err != nil {
		return nil, err
	}
	secret, err := a.ReadRecord(name, maxSecret)
	if err != nil || len(secret) == 0 {
		return nil, fmt.Errorf("no executor of %s has brought its secret to this node", a.ID)
	}
	return secret, nil
}

// User is the application's, or its id if an older agent started it.
func (a Application) User() string {
	for _, disk := range a.Disks {
		if name, _ := os.ReadFile(filepath.Join(disk, "logs", a.ID, spark.ShuffleUserFile)); len(name) > 0 {
			return string(name)
		}
	}
	return a.ID
}
