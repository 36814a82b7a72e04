package shuffle_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/bench/peers"
)

var ciphers = []string{"GCM", "CTR"}

func encrypted(cipher string, keyVersion int) security {
	return security{secret, "AES/" + cipher + "/NoPadding", keyVersion}
}

func TestSparksClientSpeaksEachCipherWithTheService(t *testing.T) {
	if os.Getenv("BOBBIN_TEST_SPARK") == "" {
		t.Skip("needs Java and Spark: set BOBBIN_TEST_SPARK=1, and SPARK_HOME to save fetching one")
	}
	home := os.Getenv("SPARK_HOME")
	if home == "" {
		home = peers.SparkHome(t)
	}
	loads := []load{{0, 20, 2, 1 << 10, 0}, {1, 2, 2, 1 << 20, 0}}
	s := start(t, loads...)
	client := s.startSparksClient(t, filepath.Join(home, "jars", "*"))
	for _, cipher := range ciphers {
		for _, how := range []security{encrypted(cipher, 1), encrypted(cipher, 2)} {
			for _, l := range loads {
				if client(s.source.Address, how, l)(300*time.Millisecond) < l.maps {
					t.Errorf("%s, key version %d: no blocks of %v came", cipher, how.keyVersion, l)
				}
			}
		}
	}
}

// BenchmarkEncryption sets each cipher beside plain text, and beside Spark's service with the same cipher. Spark's client
// decrypts on the same cores, so the server's own cost for large blocks is given as well as their throughput.
func BenchmarkEncryption(b *testing.B) {
	loads, jars := []load{small, large}, filepath.Join(peers.SparkHome(b), "jars", "*")
	s := start(b, loads...)
	client := s.startSparksClient(b, jars)
	figures := func(pid int, address string, how security, l load) []figure.Amount {
		perCPU, throughput := measureBoth(pid, l, l.warmUp, client(address, how, l))
		if l == large {
			return []figure.Amount{perCPU, throughput}
		}
		return []figure.Amount{perCPU}
	}
	plain := map[load][]figure.Amount{}
	for _, l := range loads {
		plain[l] = figures(s.pid, s.source.Address, authenticated, l)
	}
	for _, cipher := range ciphers {
		how := encrypted(cipher, 2)
		pid, address := startSparksService(b, jars, "-Dspark.authenticate=true", "-Dspark.authenticate.secret="+secret,
			"-Dspark.network.crypto.enabled=true", "-Dspark.network.crypto.authEngineVersion=2", "-Dspark.network.crypto.cipher="+how.cipher)
		for _, l := range loads {
			theirs := figures(pid, address, how, l)
			for i, ours := range figures(s.pid, s.source.Address, how, l) {
				row := figure.Row{Feature: "Serving blocks in AES-" + cipher, Via: figure.Spark, Size: l.String(), Bobbin: ours}
				row.Peer, row.Theirs = "bobbin in plain text", plain[l][i]
				row.Report()
				row.Peer, row.Theirs = "Spark's service in AES-"+cipher, theirs[i]
				row.Report()
			}
		}
	}
}
