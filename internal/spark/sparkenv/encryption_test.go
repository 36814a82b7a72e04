package sparkenv

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestGCMIsChosenOnlyWhereItWorks(t *testing.T) {
	home := func(class string) *Home {
		path := filepath.Join(t.TempDir(), "spark-network-common_2.13-4.1.0.jar")
		var jar bytes.Buffer
		archive := zip.NewWriter(&jar)
		must.Get(io.WriteString(must.Get(archive.Create("org/apache/spark/network/crypto/GcmTransportCipher$DecryptionHandler.class")), class))
		must.Do(errors.Join(archive.Close(), os.WriteFile(path, jar.Bytes(), 0o600)))
		return &Home{jars: []string{path}}
	}
	repaired := home("resetForNextMessage")
	for name, c := range map[string]struct {
		home   *Home
		theirs properties
		want   string
	}{
		"repaired": {repaired, nil, gcm}, "broken": {home("channelRead"), nil, ""}, "unknown": {nil, nil, ""},
		"other jars": {repaired, properties{"spark.yarn.jars": "x"}, ""}, "no service": {repaired, properties{shuffleServiceKey: "false"}, ""},
	} {
		if got := (Environment{Home: c.home, Cluster: Cluster{Finalized: true}}).encryption(c.theirs); got[cipherKey] != c.want || got[encryptionKey] != "true" {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if got := (Environment{Home: repaired}).encryption(nil); got != nil {
		t.Errorf("before every node speaks it, the settings are %v", got)
	}
}
