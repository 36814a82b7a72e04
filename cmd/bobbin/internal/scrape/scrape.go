// Package scrape writes the files with which Prometheus scrapes a cluster.
package scrape

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
)

// The files, which must stay together.
const (
	TokenFile = "bobbin.token" //nolint:gosec // It is a file's name.
	CAFile    = "bobbin-ca.pem"
	JobsFile  = "prometheus.yml"
)

// Write writes them in dir.
func Write(dir string, token *pb.ScrapeToken) error {
	jobs, err := yaml.Marshal(scrapeJobs(token.WebAddresses))
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		renameio.WriteFile(filepath.Join(dir, TokenFile), []byte(token.Text+"\n"), 0o600, renameio.WithStaticPermissions(0o600)),
		renameio.WriteFile(filepath.Join(dir, CAFile), []byte(token.Cluster.Ca), 0o644),
		renameio.WriteFile(filepath.Join(dir, JobsFile), jobs, 0o644),
	)
}

// scrapeJobs asks every manager for the nodes, since only the one that leads lists them.
func scrapeJobs(managers []string) any {
	type object = map[string]any
	trusting := func(name string) object { return object{"ca_file": CAFile, "server_name": name} }
	// Prometheus 2.42 leaves out the default type in discovery.
	token := object{"type": "Bearer", "credentials_file": TokenFile}
	var discovery []object
	for _, manager := range managers {
		discovery = append(discovery, object{
			"url": "https://" + manager + "/discovery", "refresh_interval": "30s", "authorization": token, "tls_config": trusting(auth.ManagerServer),
		})
	}
	return object{"scrape_configs": []object{{
		"job_name": "bobbin-managers", "scheme": "https", "authorization": token, "tls_config": trusting(auth.ManagerServer),
		"static_configs": []object{{"targets": managers}},
	}, {
		"job_name": "bobbin-nodes", "scheme": "https", "tls_config": trusting(auth.AnyNodeServer), "http_sd_configs": discovery,
	}}}
}
