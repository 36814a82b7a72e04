package logs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/rm/blobs"
)

// StorageConfig is `rm.logStorage`: where ended applications' logs and histories are kept, if not on the managers.
type StorageConfig struct {
	// URL is a folder on S3 or HDFS, or on a disk that all managers share. Empty means none.
	URL string `yaml:"url,omitempty"`
	// SettingsFile has Hadoop's keys, such as fs.s3a.endpoint and fs.s3a.secret.key, as a YAML map.
	// They have a file of their own since every account can read the configuration.
	SettingsFile string `yaml:"settingsFile,omitempty"`
}

// OpenStorage gives the blob store its archive, if there is to be one. hdfs is the managers' Kerberos login, or zero.
func (s *Service) OpenStorage(ctx context.Context, config StorageConfig, hdfs storage.Config) error {
	if config.URL == "" {
		return nil
	}
	dir, err := storage.Resolve(config.URL)
	if err != nil {
		return fmt.Errorf("rm.logStorage.url: %w", err)
	}
	settings := map[string]string{}
	if hdfs.Kerberos != nil && strings.HasPrefix(dir, "hdfs:") {
		maps.Copy(settings, hdfs.Hadoop)
		settings["fs.permissions.umask-mode"] = "077" // Users read logs through the managers, who check whose they are.
	}
	if config.SettingsFile != "" {
		text, err := os.ReadFile(config.SettingsFile)
		if err == nil {
			err = conf.DecodeYAML(text, &settings)
		}
		if err != nil {
			return fmt.Errorf("rm.logStorage.settingsFile: %w", err)
		}
	}
	access, err := storage.Config{Hadoop: settings, User: "bobbin", Kerberos: hdfs.Kerberos}.WithOwnKeys(ctx, dir)
	if err != nil {
		return fmt.Errorf("rm.logStorage: %w", err)
	}
	s.Blobs.Archive = &blobs.Archive{
		Storage: storage.New(access),
		// Clusters that share a folder would otherwise expire each other's logs.
		Dir: storage.Join(dir, fmt.Sprintf("cluster-%.6x", sha256.Sum256([]byte(s.Issuer.Authority.Secrets.Ca.Chain)))),
		Failed: func(err error) {
			s.Log.Warn("logs couldn't go to rm.logStorage, so the managers keep them", zap.Error(err))
		},
	}
	return nil
}

// ExpireStorage removes forgotten applications from the archive, until ctx is done.
func (s *Service) ExpireStorage(ctx context.Context, keepFor time.Duration) error {
	if s.Blobs.Archive == nil {
		return nil
	}
	defer func() { _ = s.Blobs.Archive.Storage.Close() }()
	for pause.For(ctx, min(time.Hour, keepFor)) {
		if _, err := s.Role.Leading(); err != nil {
			continue
		}
		err := s.Blobs.Archive.Expire(ctx, s.Blobs.Limits.Catalog.Wanted)
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("old logs couldn't be removed from rm.logStorage", zap.Error(err))
		}
	}
	return nil
}
