// Package sparkenv points an unmodified Apache Spark at a cluster, by writing configuration that lies over the user's own.
package sparkenv

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// originFile marks a folder that this package wrote, and lists the user's folders that it was made from.
const originFile = "bobbin-origin"

// Environment is one configuration to write.
type Environment struct {
	Cluster
	// Dir is where it goes. It holds the user's token, so only they can enter it.
	Dir string
	// Home is the Spark that will use it. Without one it works with any, which uploads its jars at each run.
	Home *Home
	// JarsBlob is the hash of an archive of Home's jars. Without one, nodes must have Home where this machine has it.
	JarsBlob string
	// PythonBlobs has the hashes of Home's pythonArchives, by name.
	PythonBlobs map[string]string
	// ClassData is a class-data archive of Home's jars. It needn't exist yet.
	ClassData string
	// BlobHasClassData says that JarsBlob is a ClassData's ForNodes.
	BlobHasClassData bool
	// Settings override the user's spark-defaults.conf.
	Settings map[string]string
	// Bobbin is this program, and Profile the file, if any, that the `yarn` command is to use.
	Bobbin, Profile string
	// Renewal, if set, is the arguments of Bobbin that write this again.
	Renewal []string
	// EventsSender is the arguments of Bobbin that, with a folder after them, run sparkdriver.SendEvents beside a driver on this machine.
	// Without them the caller does that, and names the folder in spark.EventsVariable.
	EventsSender []string
	// DriverWatcher is the arguments of Bobbin that run a client-mode driver's JVM as a sparkdriver.Driver. Without them the caller does that.
	DriverWatcher []string
	// DynamicCheck is the arguments of Bobbin that, with a program after them, run dynalloc.Check.
	DynamicCheck []string
}

// Write writes the configuration, and returns the variables that put it in force.
func (e Environment) Write() (map[string]string, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	env := map[string]string{
		"HADOOP_CONF_DIR": filepath.Join(e.Dir, "hadoop"), "YARN_CONF_DIR": filepath.Join(e.Dir, "hadoop"),
		"SPARK_CONF_DIR": filepath.Join(e.Dir, "spark"), trustVariable: filepath.Join(e.Dir, "hadoop", trustFile),
		// Spark sends all of HADOOP_CONF_DIR to its containers, so the token must be elsewhere.
		// It is good only from this machine, which may share its home folders with others.
		tokensVariable: filepath.Join(e.Dir, "tokens-"+host),
		// Spark's scripts skip spark-env.sh if this says that they have read one.
		"SPARK_ENV_LOADED": "",
	}
	if e.Home != nil {
		env["SPARK_HOME"] = e.Home.Dir
	}
	hadoop, err := readFolders(os.Getenv("HADOOP_CONF_DIR"), os.Getenv("YARN_CONF_DIR"))
	if err != nil {
		return nil, err
	}
	spark, err := e.Home.userConf()
	if err != nil {
		return nil, err
	}
	sites, err := readSites(hadoop)
	if err != nil {
		return nil, err
	}
	// Hadoop's clients have only one trust store, so a user who has their own can't reach the managers' staging area.
	staging := sites["ssl.client.truststore.location"] == ""
	err = e.addHadoopSettings(hadoop, sites, staging)
	if err != nil {
		return nil, err
	}
	tokens, err := e.tokens()
	if err = cmp.Or(err, e.addSparkSettings(spark, sites, staging), os.MkdirAll(e.Dir, 0o700)); err != nil {
		return nil, err
	}
	bin := folder{"yarn": e.yarnScript()}
	env["PATH"] = strings.Join(append([]string{filepath.Join(e.Dir, "bin")}, slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return dir == filepath.Join(e.Dir, "bin")
	})...), ":")
	return env, errors.Join(
		hadoop.write(env["HADOOP_CONF_DIR"], 0o600), spark.write(env["SPARK_CONF_DIR"], 0o600), bin.write(filepath.Join(e.Dir, "bin"), 0o700),
		renameio.WriteFile(env[tokensVariable], tokens, 0o600),
	)
}

func (e Environment) yarnScript() []byte {
	script := "#!/bin/sh\n"
	if e.Profile != "" {
		script += "export BOBBIN_PROFILE=" + Quote(e.Profile) + "\n"
	}
	return []byte(script + "exec " + Quote(e.Bobbin) + " yarn -- \"$@\"\n")
}

// Quote returns text as one word of a shell's.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// folder is the files of a configuration folder, by name.
type folder map[string][]byte

// readFolders reads the user's folders, where the first to have a file wins.
// In place of one of ours it reads those that it was made from.
func readFolders(dirs ...string) (folder, error) {
	var origins []string
	for _, dir := range dirs {
		if recorded, err := os.ReadFile(filepath.Join(dir, originFile)); err == nil && dir != "" {
			origins = append(origins, strings.FieldsFunc(string(recorded), func(c rune) bool { return c == '\n' })...)
		} else if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
			origins = append(origins, absolute)
		}
	}
	origins = slices.Compact(origins)
	files := folder{}
	for _, dir := range slices.Backward(origins) {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			// As in Spark, subfolders and files that the user can't read are left out.
			if text, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil {
				files[entry.Name()] = text
			}
		}
	}
	files[originFile] = []byte(strings.Join(origins, "\n"))
	return files, nil
}

// write replaces files one by one, since other shells may be submitting with them.
func (f folder) write(dir string, mode fs.FileMode) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	old, err := os.ReadDir(dir)
	errs := []error{err}
	for _, entry := range old {
		if _, wanted := f[entry.Name()]; !wanted && !strings.HasPrefix(entry.Name(), ".") {
			errs = append(errs, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		errs = append(errs, renameio.WriteFile(filepath.Join(dir, name), f[name], mode))
	}
	return errors.Join(errs...)
}
