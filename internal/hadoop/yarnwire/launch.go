package yarnwire

import (
	"bytes"
	"encoding/json"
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

	// ProxyUserVariable, in an app master's environment, names the user for whom a service account submits.
	ProxyUserVariable = "BOBBIN_PROXY_USER"
	// EventsVariable names the folder in which a driver writes its event log, and EventsCommand is the command of bobbin's
	// that sends it on. An app master's launch that has the variable, with any value, gets both from its node.
	EventsVariable = "BOBBIN_SPARK_EVENTS"
	EventsCommand  = "spark-events"
	// DriverVariable, in an app master's environment, names a driver that bobbin's client watches and reports on.
	DriverVariable = "BOBBIN_DRIVER"
	// EngineVariable, in an app master's environment, has the text for Application.Engine.
	EngineVariable = "BOBBIN_ENGINE"
	// SecretsVariable, in an app master's environment, has sealed LaunchSecrets.
	SecretsVariable = "BOBBIN_SEALED_SECRETS"
	// StorageVariable does for LaunchSecrets.Storage until an upgrade is finalised: it is in each launch's environment,
	// as a URL's query. Spark hides a variable with such a name in its logs and pages.
	StorageVariable = "BOBBIN_STORAGE_SECRETS"

	// ShuffleService is the key of Spark's secret in a launch's service data.
	ShuffleService = "spark_shuffle"
	// ShuffleSecretFile, in the application's shuffle folder, is where the agent leaves that for the shuffle service.
	ShuffleSecretFile = "spark-secret"
	// ShuffleUserFile names the user who pays for its connections. It is in the log folder, which the job can't write to.
	ShuffleUserFile = "user"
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
	if at := slices.Index(launch.GetCommand(), "--executor-id"); at >= 0 && at+1 < len(launch.Command) {
		spec.Label, spec.MemorySetting = "executor "+launch.Command[at+1], "spark.executor.memoryOverhead"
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

// TracebackHint ends the report of a driver that failed, whose standard error has only Java's side of the story.
func TracebackHint(application string) string {
	return "A Python driver's traceback is in its standard output: bobbin app logs " + application + " --driver --stream stdout"
}

// ShuffleSecret returns what a launch brings for the shuffle service, if anything.
func ShuffleSecret(launch *pb.YarnLaunch) []byte {
	data := launch.GetServiceData()[ShuffleService]
	// With spark.yarn.shuffle.server.recovery.disabled, Spark wraps it.
	var wrapped struct{ Secret string }
	if bytes.HasPrefix(data, []byte("{")) && json.Unmarshal(data, &wrapped) == nil {
		return []byte(wrapped.Secret)
	}
	return data
}

// StagedPath returns the path of a file that is in the staging area.
func StagedPath(file *yarn.File) (string, bool) {
	url := file.GetUrl()
	return url.GetPath(), url.GetScheme() == StagingScheme && url.GetHost() == StagingHost
}

func localResource(name string, file *yarn.File, staged map[string]string) (*pb.LocalResource, error) {
	url := file.GetUrl()
	out := &pb.LocalResource{Name: name, SourceName: path.Base(url.GetPath())}
	if file.GetKind() == yarn.FileKind_FILE_KIND_PATTERN {
		return nil, fmt.Errorf("the file %s has the type PATTERN, which bobbin does not unpack; send it as ARCHIVE", name)
	}
	if file.GetKind() == yarn.FileKind_FILE_KIND_ARCHIVE {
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
