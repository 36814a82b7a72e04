package localize

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"syscall"

	pb "github.com/bobbin/bobbin/proto"
)

// intact reports whether a cached file is still there. A blob that has changed since it was checked, or that an
// earlier agent fetched, must also still have its hash.
func (e *entry) intact(path string, file *pb.LocalResource) bool {
	info, err := os.Lstat(path)
	if err != nil || !isPlainBlob(file) {
		return err == nil
	}
	if e.checked != nil && e.checked.Size() == info.Size() && e.checked.ModTime().Equal(info.ModTime()) {
		return true
	}
	content, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = content.Close() }()
	hash := sha256.New()
	if _, err := io.CopyN(hash, content, info.Size()); err != nil || hex.EncodeToString(hash.Sum(nil)) != file.GetBlob() {
		return false
	}
	e.checked = info
	return true
}
