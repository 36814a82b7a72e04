package yarnwire

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	neturl "net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

const (
	// StagingScheme and StagingHost name the managers' staging area, as a file system of Hadoop's.
	StagingScheme = "swebhdfs"
	StagingHost   = "bobbin"
	// StagingURL is its root.
	StagingURL = StagingScheme + "://" + StagingHost
	// BlobFolder has each of the caller's blobs as HASH/ANY-NAME.
	BlobFolder = "/blobs/"
)

// YARN's submission has no settings, so a client of any framework gives bobbin's own as variables.
const (
	// ProxyUserVariable, in an app master's environment, names the user for whom a service account submits.
	ProxyUserVariable = "BOBBIN_PROXY_USER"
	// AtMostOnceVariable, in an app master's environment, sets Submission.AtMostOnce.
	AtMostOnceVariable = "BOBBIN_AT_MOST_ONCE"
	// DriverVariable, in an app master's environment, names a driver that bobbin's client watches and reports on.
	DriverVariable = "BOBBIN_DRIVER"
	// EngineVariable, in an app master's environment, has the text for Application.Engine.
	EngineVariable = "BOBBIN_ENGINE"
	// SecretsVariable, in an app master's environment, has sealed LaunchSecrets.
	SecretsVariable = "BOBBIN_SEALED_SECRETS"
	// StorageVariable does for LaunchSecrets.Storage until an upgrade is finalised: it is in each launch's environment,
	// as a URL's query. Spark hides a variable with such a name in its logs and pages.
	StorageVariable = "BOBBIN_STORAGE_SECRETS"
)

// LaunchSpec translates a launch. Files in the staging area become the blobs that staged has for their paths.
// No token for the managers gets through: an app master's own is added by its node.
func LaunchSpec(launch *yarn.Launch, staged map[string]string) (*pb.LaunchSpec, error) {
	credentials, err := ParseCredentials(launch.GetCredentials())
	if err != nil {
		return nil, err
	}
	credentials.DropClusterTokens()
	spec := &pb.LaunchSpec{Yarn: &pb.YarnLaunch{Tokens: credentials.Bytes(), ServiceData: launch.GetServiceData()}}
	for _, word := range launch.GetCommand() {
		spec.Command = append(spec.Command, []byte(word))
	}
	for _, name := range slices.Sorted(maps.Keys(launch.GetEnv())) {
		if name != StorageVariable && name != SecretsVariable {
			spec.Env = append(spec.Env, []byte(name+"="+launch.Env[name]))
		}
	}
	storage, err := neturl.ParseQuery(launch.GetEnv()[StorageVariable])
	if err != nil {
		return nil, fmt.Errorf("$%s is not as `bobbin env` wrote it", StorageVariable)
	}
	spec.Storage = map[string]string{}
	for key := range storage {
		spec.Storage[strings.ToValidUTF8(key, "")] = strings.ToValidUTF8(storage.Get(key), "")
	}
	for _, name := range slices.Sorted(maps.Keys(launch.GetFiles())) {
		file, err := localResource(name, launch.Files[name], staged)
		if err != nil {
			return nil, err
		}
		spec.Files = append(spec.Files, file)
	}
	return spec, nil
}

// FetchesFromStorage reports whether a launch has a file that nodes need storage's keys for.
func FetchesFromStorage(launch *yarn.Launch) bool {
	for _, file := range launch.GetFiles() {
		scheme := strings.ToLower(file.GetUrl().GetScheme())
		if _, staged := StagedPath(file); !staged && scheme != "" && scheme != "file" {
			return true
		}
	}
	return false
}

// AddSecrets adds to what LaunchSpec returned. The launch's own variables come later, and so win.
func AddSecrets(spec *pb.LaunchSpec, storage, env map[string]string) {
	maps.Copy(spec.Storage, storage)
	for name, value := range env {
		spec.Env = slices.Insert(spec.Env, 0, []byte(name+"="+value))
	}
}

// StagedPath returns the path of a file that is in the staging area.
func StagedPath(file *yarn.File) (string, bool) {
	url := file.GetUrl()
	return url.GetPath(), url.GetScheme() == StagingScheme && url.GetHost() == StagingHost
}

func localResource(name string, file *yarn.File, staged map[string]string) (*pb.LocalResource, error) {
	url := file.GetUrl()
	out := &pb.LocalResource{Name: name, SourceName: path.Base(url.GetPath())}
	// YARN unpacks the whole of any other archive.
	if file.GetKind() == yarn.FileKind_FILE_KIND_PATTERN && strings.EqualFold(path.Ext(out.SourceName), ".jar") {
		out.UnpackOnly = cmp.Or(file.GetPattern(), ".*")
	}
	if file.GetKind() == yarn.FileKind_FILE_KIND_ARCHIVE || file.GetKind() == yarn.FileKind_FILE_KIND_PATTERN {
		out.Kind = pb.LocalResource_KIND_ARCHIVE
	}
	if stagedPath, ok := StagedPath(file); ok {
		if out.Blob = staged[stagedPath]; out.Blob == "" {
			return nil, fmt.Errorf("%s was not staged with this application; submit it again", stagedPath)
		}
		return out, nil
	}
	out.Url, out.Size, out.ModifiedMs = url.GetPath(), file.GetSize(), file.GetModifiedMs()
	if scheme, host := strings.ToLower(url.GetScheme()), url.GetHost(); scheme != "" && scheme != "file" {
		if url.Port > 0 {
			host = net.JoinHostPort(host, strconv.Itoa(int(url.Port)))
		}
		out.Url = scheme + "://" + host + url.Path
	}
	return out, nil
}
