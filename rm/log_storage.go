package rm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/rm/blobs"
)

// LogStorageConfig is `rm.logStorage`: where ended applications' logs and histories are kept, if not on the managers.
type LogStorageConfig struct {
	// URL is a folder on S3 or HDFS, or on a disk that all managers share. Empty means none.
	URL string `yaml:"url,omitempty"`
	// SettingsFile has Hadoop's keys, such as fs.s3a.endpoint and fs.s3a.secret.key, as a YAML map.
	// They have a file of their own since every account can read the configuration.
	SettingsFile string `yaml:"settingsFile,omitempty"`
}

// openLogStorage gives the blob store its archive, and returns what expires the files there.
func (m *manager) openLogStorage(ctx context.Context) (door, error) {
	config := m.config.LogStorage
	if config.URL == "" {
		return func(context.Context) error { return nil }, nil
	}
	dir, err := storage.Resolve(config.URL)
	if err != nil {
		return nil, fmt.Errorf("rm.logStorage.url: %w", err)
	}
	var settings map[string]string
	if config.SettingsFile != "" {
		text, err := os.ReadFile(config.SettingsFile)
		if err == nil {
			err = conf.DecodeYAML(text, &settings)
		}
		if err != nil {
			return nil, fmt.Errorf("rm.logStorage.settingsFile: %w", err)
		}
	}
	access, err := storage.Config{Hadoop: settings, User: "bobbin"}.WithOwnKeys(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("rm.logStorage: %w", err)
	}
	m.blobs.Archive = &blobs.Archive{
		Storage: storage.New(access),
		// Clusters that share a folder would otherwise expire each other's logs.
		Dir: storage.Join(dir, "cluster-"+m.clusterID()),
		Failed: func(err error) {
			m.log.Warn("logs couldn't go to rm.logStorage, so the managers keep them", zap.Error(err))
		},
	}
	return m.expireStoredLogs, nil
}

// clusterID is the same on every manager of a cluster, for all its life.
func (m *manager) clusterID() string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(m.authority.Secrets.Ca.Chain)))
}

func (m *manager) expireStoredLogs(ctx context.Context) error {
	defer func() { _ = m.blobs.Archive.Storage.Close() }()
	for pause.For(ctx, min(time.Hour, m.config.KeepFor.Std())) {
		if _, err := m.leading(); err != nil {
			continue
		}
		err := m.blobs.Archive.Expire(ctx, m.blobs.Limits.Catalog.Wanted)
		if err != nil && ctx.Err() == nil {
			m.log.Warn("old logs couldn't be removed from rm.logStorage", zap.Error(err))
		}
	}
	return nil
}
