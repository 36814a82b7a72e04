package nodeagent

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	yarnScript = "launch_container.sh"
	yarnTokens = "container_tokens"
	yarnLogDir = ".logs"
	// addOpens is what Hadoop needs of a Java that has modules. An older one refuses the options.
	addOpens = `$(test -e "$JAVA_HOME/lib/modules" && echo --add-opens=java.base/java.lang=ALL-UNNAMED ` +
		`--add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED)`
)

var (
	shellName      = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	shellReference = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)
)

// launchThroughShell follows YARN, whose clients send shell text and quote it for exactly two rounds of parsing.
// Its log folder's stdout and stderr lead to the container's own, so they are streamed and capped like any output.
// The keeper adds the text of other files there to them.
func (l *launcher) launchThroughShell(launch *keeper.Launch, spec *pb.LaunchSpec, asked, own map[string]string) {
	dir := launch.Scratch.String()
	logDir := dir + "/" + yarnLogDir
	_, port, _ := net.SplitHostPort(l.endpoint.GetAgentAddress())
	maps.Copy(own, map[string]string{
		"CONTAINER_ID": launch.ID, "NM_HOST": l.host, "NM_PORT": port, "NM_HTTP_PORT": port,
		"LOCAL_DIRS": own["BOBBIN_LOCAL_DIRS"], "LOG_DIRS": logDir, "HADOOP_TOKEN_FILE_LOCATION": dir + "/" + yarnTokens,
		"APPLICATION_WEB_PROXY_BASE": "/proxy/" + own["BOBBIN_APPLICATION"],
	})
	for name, data := range l.cfg.yarnServices() {
		own["NM_AUX_SERVICE_"+name] = base64.StdEncoding.EncodeToString(data)
	}
	expand := strings.NewReplacer("<LOG_DIR>", logDir, "<CPS>", ":", "<ADD_OPENS>", addOpens, "{{", "$", "}}", "").Replace

	command := `"$BASH" -c "` + expand(string(bytes.Join(spec.GetCommand(), []byte(" ")))) + `"`
	run := "exec " + command
	if asked[spark.EventsVariable] != "" && own["BOBBIN_CREDENTIALS"] != "" {
		own[spark.EventsVariable], launch.Links[spark.EventsSender] = dir+"/"+spark.EventsFolder, l.binary
		run = spark.WithEventsSender(command)
	}

	var script bytes.Buffer
	if granted := own["CUDA_VISIBLE_DEVICES"]; granted != "" {
		launch.Files[spark.GPUScript] = spark.ListGPUs(strings.Count(granted, ",") + 1)
		script.WriteString("chmod u+x " + spark.GPUScript + "\n")
	}
	exported := map[string]bool{}
	// A value may use another variable, which must then come first.
	var export func(name string)
	export = func(name string) {
		value, ok := asked[name]
		if _, isOwn := own[name]; !ok || isOwn || exported[name] || !shellName.MatchString(name) {
			return
		}
		exported[name], value = true, expand(value)
		for _, reference := range shellReference.FindAllStringSubmatch(value, -1) {
			export(reference[1])
		}
		fmt.Fprintf(&script, "export %s=\"%s\"\n", name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		export(name)
	}
	// Commands name $JAVA_HOME, which few machines set for their services.
	if l.baseEnv["JAVA_HOME"] == "" {
		own["JAVA_HOME"] = findJava(l.baseEnv["PATH"])
	}
	script.WriteString("export JVM_PID=$$\n" + run + "\n")

	// The second makes the folder that YARN gives for temporary files.
	launch.Files[yarnScript], launch.Links["tmp/.keep"] = script.Bytes(), os.DevNull
	launch.Links[yarnLogDir+"/stdout"], launch.Links[yarnLogDir+"/stderr"] = "/proc/self/fd/1", "/proc/self/fd/2"
	launch.Args, launch.Dir, launch.LogFolder = []string{"bash", yarnScript}, "", yarnLogDir
}

// findJava returns the home of the first java on path, or "".
func findJava(path string) string {
	for _, dir := range filepath.SplitList(path) {
		if java, err := filepath.EvalSymlinks(filepath.Join(dir, "java")); err == nil {
			return strings.TrimSuffix(java, "/bin/java")
		}
	}
	return ""
}

// placeYarnSecrets gives an app master its own tokens, and the shuffle service the secret that the job's tasks prove.
func placeYarnSecrets(c *container, launch *keeper.Launch, yarn *pb.YarnLaunch, master *pb.AttemptCredentials, disks []string) error {
	launch.Files[yarnTokens] = yarn.GetTokens()
	if master != nil {
		tokens, err := yarnwire.ParseCredentials(yarn.GetTokens())
		if err != nil {
			return keeper.BadLaunchf("%v", err)
		}
		tokens.Add(yarnwire.NewToken(master.GetToken(), yarnwire.MasterTokenKind, ""))
		tokens.Add(yarnwire.StagingToken(master.GetToken()))
		if token := master.GetReportToken(); token != "" { // A leader of the last release makes none.
			tokens.Add(yarnwire.ClientToken(token, master.GetCluster().GetManagers()))
		}
		launch.Files[yarnTokens] = tokens.Bytes()
	}
	jobKey, err := mapreduce.ShuffleSecret(yarn.GetServiceData())
	if err != nil {
		return keeper.BadLaunchf("%v", err)
	}
	return errors.Join(
		placeShuffleSecret(c, launch, disks, spark.ShuffleSecretFile, spark.ShuffleSecret(yarn.GetServiceData())),
		placeShuffleSecret(c, launch, disks, mapreduce.ShuffleSecretFile, jobKey),
	)
}

func placeShuffleSecret(c *container, launch *keeper.Launch, disks []string, name string, secret []byte) error {
	if len(secret) == 0 {
		return nil
	}
	if err := beneath.WriteFile(launch.Output.Root, launch.Output.Path, spark.ShuffleUserFile, []byte(launch.User)); err != nil {
		return err
	}
	// Each attempt has its own, which replaces the one before on every disk. Any one copy will do.
	for _, disk := range disks {
		place := appPlace(disk, c.app.id+"/shuffle")
		if err := beneath.WriteFile(place.Root, place.Path, name, secret); err != nil && disk == c.Disk {
			return err
		}
	}
	return nil
}
