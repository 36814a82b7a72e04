// Package mapreduce has what bobbin's daemons and clients must agree on to run MapReduce and Tez.
package mapreduce

import (
	"encoding/binary"
	"fmt"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
)

// ShuffleSecretFile is where, in the application's shuffle folder, the agent leaves the job's key for the shuffle service.
const ShuffleSecretFile = "mapreduce-secret"

// shuffleServices are the names by which jobs know the one service. Tez takes the second if tez.am.shuffle.auxiliary-service.id says so.
var shuffleServices = []string{"mapreduce_shuffle", "tez_shuffle"}

// ShuffleSecret returns the key that a launch's service data has for the shuffle service, if any: the password of the job's token.
func ShuffleSecret(serviceData map[string][]byte) ([]byte, error) {
	for _, name := range shuffleServices {
		if data := serviceData[name]; len(data) > 0 {
			token, err := yarnwire.ParseToken(data)
			if err != nil {
				return nil, fmt.Errorf("the service data for %s: %w", name, err)
			}
			return token.Password, nil
		}
	}
	return nil, nil
}

// ShuffleMetadata returns what tells a job the shuffle service's port, by each of the service's names.
// MapReduce reads it in the answer to startContainers, and Tez from NM_AUX_SERVICE_name, in base64.
func ShuffleMetadata(port uint16) map[string][]byte {
	metadata := map[string][]byte{}
	for _, name := range shuffleServices {
		metadata[name] = binary.BigEndian.AppendUint32(nil, uint32(port))
	}
	return metadata
}
