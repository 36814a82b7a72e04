package auth

import (
	"fmt"
	"os"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Format is the version of the files that this package writes.
const Format = 1

// Secrets is a pb.Authority, pb.NodeCredentials or pb.AttemptCredentials.
type Secrets interface {
	proto.Message
	GetFormat() int32
}

// Encode returns the contents of a file that Load reads.
func Encode(secrets Secrets) ([]byte, error) {
	return protojson.MarshalOptions{Multiline: true}.Marshal(secrets)
}

// Save replaces the file at path atomically. Only its owner can read it.
func Save(path string, secrets Secrets) error {
	text, err := Encode(secrets)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o600)
}

// Load reads the file at path into secrets.
func Load(path string, secrets Secrets) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, secrets); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if format := secrets.GetFormat(); format != Format {
		return fmt.Errorf("%s has format %d, and this bobbin reads format %d; use the bobbin that wrote it, or a newer one", path, format, Format)
	}
	return nil
}
