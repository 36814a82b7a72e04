package yarnapi

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

const webHDFSRoot = "/webhdfs/v1"

// fixedAnswer is for what a client with Kerberos asks of every file system, and nil for any other request. Those two
// questions come without a token of ours, and their answers hold nothing.
func fixedAnswer(r *http.Request) object {
	if !strings.HasPrefix(r.URL.Path, webHDFSRoot) {
		return nil
	}
	switch strings.ToUpper(r.URL.Query().Get("op")) {
	case "GETDELEGATIONTOKEN": // No client picks a token of this kind.
		return object{"Token": object{"urlString": yarnwire.Token{Kind: "bobbin placeholder"}.URLText()}}
	case "GETSERVERDEFAULTS":
		return object{"FsServerDefaults": object{}}
	}
	return nil
}

// webHDFS serves what Spark needs to stage files. Folders above an application's own exist always, and hold nothing.
func (s *server) webHDFS(w http.ResponseWriter, r *http.Request) (object, error) {
	ctx, path, query := r.Context(), strings.TrimPrefix(r.URL.Path, webHDFSRoot), r.URL.Query()
	operation := r.Method + " " + strings.ToUpper(query.Get("op"))
	application, name := splitPath(path)
	caller, err := s.Callers.User(ctx)
	user := caller.GetName()
	// An app master looks up its application's files, and tries to delete them at its end.
	if _, notMaster := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT); err != nil && (notMaster != nil || r.Method == http.MethodPut) {
		return nil, err
	}
	switch operation {
	case "GET GETFILESTATUS":
		if name == "" && !strings.HasPrefix(path, yarnwire.BlobFolder) {
			return fileStatus("DIRECTORY", user, 0), nil
		}
		size, err := s.stagedSize(ctx, user != "", application, path)
		return fileStatus("FILE", user, size), err
	case "GET OPEN":
		return nil, s.open(w, r, path)
	case "GET GETHOMEDIRECTORY":
		return object{"Path": "/" + user}, nil
	case "PUT MKDIRS":
		if name != "" {
			return nil, ipc.IOFailure.Errorf("the folder %s can't be staged; send it as an archive", name)
		}
	case "PUT SETPERMISSION", "PUT SETREPLICATION":
	case "PUT CREATE":
		if name == "" {
			return nil, ipc.IOFailure.Errorf("%.1000s is in no application's folder; this file system is only for staging", path)
		}
		return nil, s.create(w, r, application, path)
	case "DELETE DELETE":
		if name == "" && user != "" {
			return object{"boolean": true}, s.staging.unstage(ctx, application)
		}
	default:
		return nil, ipc.IOFailure.Errorf("bobbin's staging area does not serve %.100s", operation)
	}
	return object{"boolean": true}, nil
}

// create is WebHDFS's two steps: the first only learns where to send the file.
func (s *server) create(w http.ResponseWriter, r *http.Request, application, path string) (err error) {
	if !r.URL.Query().Has("data") {
		w.Header().Set("Location", "https://"+r.Host+r.URL.RequestURI()+"&data=true")
		w.WriteHeader(http.StatusTemporaryRedirect)
	} else if err = s.staging.stage(r.Context(), application, path, r.Body); err == nil {
		w.WriteHeader(http.StatusCreated)
	}
	return err
}

// open serves a job that stages elsewhere, which copies Spark's jars there from here.
func (s *server) open(w http.ResponseWriter, r *http.Request, path string) error {
	staged, err := s.findStaged(r.Context(), path)
	if err != nil {
		return err
	}
	offset, length := int64(0), staged.Size
	if err := readNumbers(r, map[string]*int64{"offset": &offset, "length": &length}); err != nil {
		return err
	}
	file, err := s.staging.open(r.Context(), staged.Blob)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	length = max(min(length, staged.Size-offset), 0)
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	_, _ = io.Copy(w, io.NewSectionReader(file, offset, length)) // The client sees that it is cut short.
	return nil
}

func fileStatus(kind, owner string, size int64) object {
	return object{"FileStatus": object{
		"pathSuffix": "", "type": kind, "length": size, "owner": owner, "group": owner, "permission": "700",
		"accessTime": stagedTime, "modificationTime": stagedTime, "blockSize": 128 << 20, "replication": 1,
	}}
}
