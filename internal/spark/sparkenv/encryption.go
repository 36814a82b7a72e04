package sparkenv

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"path/filepath"
	"strings"
)

const (
	encryptionKey = "spark.network.crypto.enabled"
	cipherKey     = "spark.network.crypto.cipher"
	gcm, ctr      = "AES/GCM/NoPadding", "AES/CTR/NoPadding"
)

// encryption suggests the safest network encryption that works in the job's Spark. A Spark ignores what it lacks,
// at both ends of a connection alike, and the shuffle service speaks whatever comes of that.
func (e Environment) encryption(theirs properties) properties {
	if !e.Finalized {
		return nil
	}
	settings := properties{
		encryptionKey: "true", "spark.network.crypto.authEngineVersion": "2",
		// Or else whoever can spoil a key exchange gets a connection in plain text.
		"spark.network.crypto.saslFallback": "false",
		// AES-CTR would first try to load the machine's OpenSSL, whose version it may not know.
		"spark.network.crypto.config.cipher.classes": "org.apache.commons.crypto.cipher.JceCipher",
	}
	// Spark's AES-GCM can't read a message of over 2 GiB (SPARK-59636). The shuffle service sends none, and an executor would.
	if !namesSparksJars(theirs) && !strings.EqualFold(theirs[shuffleServiceKey], "false") && e.Home.hasWorkingGCM() {
		settings[cipherKey] = gcm
	}
	return settings
}

// hasWorkingGCM looks for the repair of SPARK-56227, before which AES-GCM drops all but a connection's first message.
// It came to each branch in a different release, and vendors number theirs as they like.
func (h *Home) hasWorkingGCM() bool {
	if h == nil {
		return false
	}
	for _, path := range h.jars {
		if !strings.HasPrefix(filepath.Base(path), "spark-network-common_") {
			continue
		}
		if jar, err := zip.OpenReader(path); err == nil {
			class, _ := fs.ReadFile(jar, "org/apache/spark/network/crypto/GcmTransportCipher$DecryptionHandler.class") // Older ones have none.
			_ = jar.Close()
			return bytes.Contains(class, []byte("resetForNextMessage"))
		}
	}
	return false
}
