package mapreduceapi

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"hash"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	"github.com/bobbin/bobbin/shuffleservice/internal/appfiles"
)

// errKey doesn't tell a wrong key from a job that has never been on this node.
var errKey = &refusal{http.StatusUnauthorized, "the request is not signed with the key of a job on this node"}

// job is what a connection remembers from one request to the next.
type job struct {
	appfiles.Application
	id, dag string
	mac     hash.Hash
	// folder, beneath each disk, has a folder for each map.
	folder string
	// ranges says that the job uses tez_shuffle, where each map's answer starts with a count of partitions.
	ranges  bool
	scratch []byte
}

func (c *connection) authenticate(port string, r request) error {
	if j := c.job; j != nil && j.id == r.job && j.dag == r.dag && j.signed(port, r) {
		return nil
	}
	// A later attempt may have brought another key, so it is read again.
	number, isJob := strings.CutPrefix(r.job, "job_")
	app := appfiles.Application{ID: "application_" + number, Disks: c.disks}
	key, err := app.Secret(mapreduce.ShuffleSecretFile)
	j := &job{Application: app, id: r.job, dag: r.dag, mac: hmac.New(sha1.New, key), folder: app.Dir() + "/output"}
	if !j.signed(port, r) || !isJob || err != nil {
		return errKey
	}
	// Requests for the two services are alike, but only for tez_shuffle does Tez give each DAG a folder.
	if folder := app.Dir() + "/dag_" + r.dag + "/output"; r.dag != "" && j.has(folder) {
		j.folder, j.ranges = folder, true
	}
	c.job = j
	c.account.ChargeTo(app.User())
	return nil
}

func (j *job) signed(port string, r request) bool {
	return hmac.Equal(j.sign(port, r.target), []byte(r.hash))
}

// sign returns a signature in base64, which is valid until the next call.
func (j *job) sign(prefix, text string) []byte {
	j.mac.Reset()
	j.scratch = append(append(j.scratch[:0], prefix...), text...)
	j.mac.Write(j.scratch)
	j.scratch = j.mac.Sum(j.scratch[:0])
	j.scratch = base64.StdEncoding.AppendEncode(j.scratch, j.scratch)
	return j.scratch[sha1.Size:]
}

func (j *job) has(folder string) bool {
	for _, disk := range j.Disks {
		if dir, err := beneath.OpenDir(disk, folder); err == nil {
			return dir.Close() == nil
		}
	}
	return false
}

// open looks on every disk, since a task picks one for each file.
func (j *job) open(path string) (*os.File, int64, error) {
	var failure error
	for _, disk := range j.Disks {
		file, size, err := beneath.Open(disk, j.folder+"/"+path)
		if err == nil {
			return file, size, nil
		}
		if failure == nil || errors.Is(failure, fs.ErrNotExist) {
			failure = err
		}
	}
	return nil, 0, failure
}
