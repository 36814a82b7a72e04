package sparkenv

import (
	"bytes"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	javaprops "github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/spark"
)

const (
	defaultsFile = "spark-defaults.conf"
	// ownJarsFile takes its place for a job whose flags say where Spark's jars are, or in what order.
	ownJarsFile = "spark-own-jars.conf"
	envFile     = "spark-env.sh"

	dynamicKey        = "spark.dynamicAllocation.enabled"
	shuffleServiceKey = "spark.shuffle.service.enabled"
)

//go:embed spark-env.sh
var envScript string

// ParseSettings reads a file that is written as spark-defaults.conf is.
func ParseSettings(text []byte) (map[string]string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	if err != nil {
		return nil, err
	}
	loader := javaprops.Loader{Encoding: javaprops.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(text)
	if err != nil {
		return nil, err
	}
	settings := parsed.Map()
	for key, value := range settings {
		settings[key] = strings.TrimSpace(value)
	}
	return settings, nil
}

func parseDefaults(conf clientconf.Folder) (properties, error) {
	settings, err := ParseSettings(conf[defaultsFile])
	if err != nil {
		return nil, fmt.Errorf("your %s: %w", defaultsFile, err)
	}
	return settings, nil
}

// Defaults returns the settings in the user's spark-defaults.conf.
func (h *Home) Defaults() (map[string]string, error) {
	conf, err := h.userConf()
	if err != nil {
		return nil, err
	}
	return parseDefaults(conf)
}

// Defaults is Home.Defaults without the time that finding a Spark from pip takes, which has no settings of its own.
// A machine with no Spark may still have $SPARK_CONF_DIR.
func Defaults() (map[string]string, error) {
	dir, err := installedDir()
	if dir == "" || err != nil {
		return (*Home)(nil).Defaults()
	}
	return (&Home{Dir: dir}).Defaults()
}

// addSparkSettings lays the user's settings over our suggestions, and over those, what the cluster needs.
func (e Environment) addSparkSettings(conf clientconf.Folder, sites properties, staging bool) error {
	theirs, err := parseDefaults(conf)
	if err != nil {
		return err
	}
	maps.Copy(theirs, e.Settings)
	if err := e.hideSecrets(theirs, sites); err != nil {
		return err
	}
	needed := properties{"spark.authenticate": "true", "spark.shuffle.service.port": e.ShufflePort, "spark.shuffle.service.name": spark.ShuffleService}
	suggested, encryption, start := e.suggestions(theirs, staging), e.encryption(theirs), e.startUp(theirs, staging)
	if site.Kerberos(sites) {
		conf[envFile] = fmt.Appendf(conf[envFile], "%sbobbin_kerberos=true\n", clientconf.TicketCheck(e.Bobbin))
	}
	conf[envFile] = e.envFile(conf[envFile], theirs, start)
	if conf[defaultsFile], err = formatDefaults(suggested, encryption, start.settings, theirs, needed); err != nil {
		return err
	}
	delete(encryption, cipherKey)
	conf[ownJarsFile], err = formatDefaults(suggested, encryption, theirs, needed)
	return err
}

// formatDefaults lets each layer override those before it.
func formatDefaults(layers ...properties) ([]byte, error) {
	out := javaprops.NewProperties()
	out.DisableExpansion = true
	for _, layer := range layers {
		for key, value := range layer {
			out.MustSet(key, value)
		}
	}
	out.Sort()
	var text bytes.Buffer
	_, err := out.Write(&text, javaprops.UTF8)
	return text.Bytes(), err
}

// confFlags returns those of settings that the user hasn't chosen, as the shell's text for spark-submit's flags.
func confFlags(settings, theirs properties) string {
	var flags []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if theirs[key] == "" {
			flags = append(flags, "--conf", child.ShellWord(key+"="+settings[key]))
		}
	}
	return strings.Join(flags, " ")
}

// programFlags returns the lines that spark-env.sh needs for the suggestions that depend on a program and its flags.
func programFlags(theirs properties) string {
	var dynamic properties
	if theirs[dynamicKey]+theirs["spark.executor.instances"]+theirs["spark.streaming.dynamicAllocation.enabled"] == "" {
		// The driver plans its first query while the first executor starts.
		dynamic = properties{dynamicKey: "true", "spark.dynamicAllocation.initialExecutors": "1", "spark.scheduler.minRegisteredResourcesRatio": "0"}
	}
	jars := theirs["spark.jars"] + "," + theirs["spark.jars.packages"] + "," + theirs["spark.driver.extraClassPath"]
	return fmt.Sprintf("bobbin_dynamic=(%s)\nbobbin_libraries=(%s %s)\nbobbin_without_service=(%s)\n", confFlags(dynamic, theirs),
		child.ShellWord("--jars="+jars), child.ShellWord("--py-files=,"+theirs["spark.submit.pyFiles"]), confFlags(properties{cipherKey: ctr}, theirs))
}

func (e Environment) suggestions(theirs properties, staging bool) properties {
	settings := properties{
		"spark.master": "yarn", shuffleServiceKey: "true",
		// The app master runs inside a client-mode driver, which saves starting a JVM.
		"spark.yarn.unmanagedAM.enabled": "true", "spark.yarn.clientLaunchMonitorInterval": "50ms",
		"spark.yarn.report.interval": "250ms", "spark.yarn.report.loggingFrequency": "120",
		// Spark makes a new client for each executor, so a connection that was kept would only hold threads.
		"spark.hadoop." + clientconf.KeptNodeConnections: "0",
	}
	if e.OnThisMachine() {
		settings["spark.yarn.appMasterEnv.SPARK_LOCAL_IP"] = "127.0.0.1"
	}
	if staging {
		settings["spark.yarn.stagingDir"] = yarnwire.StagingURL + "/staging"
	}
	if logsEventsForUs(theirs) {
		maps.Copy(settings, properties{
			"spark.eventLog.enabled": "true", "spark.eventLog.dir": "${env:" + spark.EventsVariable + "}",
			spark.MasterEnvPrefix + spark.EventsVariable: "wanted",
			"spark.eventLog.compress":                    "false", "spark.eventLog.rolling.enabled": "false", "spark.eventLog.logBlockUpdates.enabled": "true",
		})
	}
	return settings
}

// The Stages pages are drawn from the event log. Spark writes only one, so a user's own history server comes first.
func logsEventsForUs(theirs properties) bool {
	return theirs["spark.eventLog.enabled"] == "" && theirs["spark.eventLog.dir"] == ""
}

// envFile ends by undoing any change that the user's own lines made to where the configuration is.
func (e Environment) envFile(theirScript []byte, theirs properties, start startUp) []byte {
	hadoop := child.ShellWord(clientconf.ConfDir(e.Dir))
	script := fmt.Appendf(e.renewal(), "%s\n\nexport HADOOP_CONF_DIR=%s YARN_CONF_DIR=%[2]s\n", theirScript, hadoop)
	if e.DynamicCheck != nil {
		script = fmt.Appendf(script, "bobbin_check=(%s)\n", e.command(e.DynamicCheck))
	}
	if e.DriverWatcher != nil {
		script = fmt.Appendf(script, "bobbin_watcher=(%s)\n", e.command(e.DriverWatcher))
	}
	if e.EventsSender != nil && logsEventsForUs(theirs) {
		script = fmt.Appendf(script, "bobbin_sender=(%s)\n", e.command(e.EventsSender))
	}
	if e.OnThisMachine() {
		script = append(script, "export SPARK_LOCAL_IP=${SPARK_LOCAL_IP:-127.0.0.1}\n"...)
	}
	return append(script, programFlags(theirs)+start.variables()+envScript...)
}

// renewal serves a service that evaluates `bobbin env` once and submits for months, while managers change and sweep
// unused blobs. If it fails, spark-submit goes on with what it has, and says for itself what is wrong.
func (e Environment) renewal() []byte {
	if e.Renewal == nil || e.Home == nil {
		return nil
	}
	const script = `if [[ ${1-} == org.apache.spark.deploy.SparkSubmit && $(find "$SPARK_CONF_DIR/%s" -mmin +30) ]]; then
  SPARK_HOME=%s %s </dev/null &>/dev/null
fi
`
	return fmt.Appendf(nil, script, envFile, child.ShellWord(e.Home.Dir), e.command(e.Renewal))
}

// command returns the shell's text that runs Bobbin.
func (e Environment) command(args []string) string {
	command := child.ShellWord(e.Bobbin)
	for _, word := range args {
		command += " " + child.ShellWord(word)
	}
	return command
}
