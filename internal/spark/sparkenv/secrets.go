package sparkenv

import (
	"net/url"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/spark"
	pb "github.com/bobbin/bobbin/proto"
)

var secretVariable = regexp.MustCompile(`(?i)secret|passw|credential|(^|_)(token|key|pass|pwd)(_|$)`)

// hideSecrets keeps from Hadoop RPC what nodes must have before a container starts: secret variables, and the keys
// with which to fetch the files of a job that stages them on S3 or HDFS. Other settings travel in a staged file.
func (e Environment) hideSecrets(settings, sites properties) error {
	secrets := &pb.LaunchSecrets{Storage: properties{}, MasterEnv: properties{}, ContainerEnv: properties{}}
	query := url.Values{}
	for _, source := range []properties{sites, settings} {
		for key, value := range source {
			if key = strings.TrimPrefix(key, "spark.hadoop."); strings.HasPrefix(key, "fs.") || strings.HasPrefix(key, "dfs.") {
				secrets.Storage[key] = strings.ToValidUTF8(value, "")
				query.Set(key, value)
			}
		}
	}
	if !e.Finalized {
		// A node of the release before can't open what is sealed.
		if len(query) > 0 {
			settings[spark.MasterEnvPrefix+yarnwire.StorageVariable], settings[spark.ExecutorEnvPrefix+yarnwire.StorageVariable] = query.Encode(), query.Encode()
		}
		return nil
	}
	for prefix, env := range map[string]properties{spark.MasterEnvPrefix: secrets.MasterEnv, spark.ExecutorEnvPrefix: secrets.ContainerEnv} {
		for key, value := range settings {
			if name, ok := strings.CutPrefix(key, prefix); ok && secretVariable.MatchString(name) {
				env[name] = strings.ToValidUTF8(value, "")
				delete(settings, key)
			}
		}
	}
	if proto.Size(secrets) == 0 {
		return nil
	}
	sealed, err := e.Seal(secrets)
	settings[spark.MasterEnvPrefix+yarnwire.SecretsVariable] = sealed
	return err
}
