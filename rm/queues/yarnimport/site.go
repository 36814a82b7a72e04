package yarnimport

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// properties are a ResourceManager's, with their variables expanded.
type properties struct {
	*Result
	values map[string]string
	// taken has the keys that have been read.
	taken map[string]bool
	// origin is the path of yarn-site.xml, or says that there is none.
	origin string
	// types are the resources other than cores and memory, by YARN's names.
	types []string
}

// readProperties reads the first of dirs that has a yarn-site.xml, and lays the text of a site file over it.
func readProperties(text []byte, dirs []string, result *Result) (*properties, error) {
	p := &properties{Result: result, taken: map[string]bool{},
		origin: "YARN's defaults, as there is no yarn-site.xml beside the file or in HADOOP_CONF_DIR"}
	var files site.Configuration
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(dir, "yarn-site.xml")); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		for _, name := range []string{"core-site.xml", "resource-types.xml", "yarn-site.xml"} {
			p.origin = filepath.Join(dir, name)
			if err := addFile(&files, p.origin); err != nil && !errors.Is(err, errNoFile) {
				return nil, fmt.Errorf("%s: %w", p.origin, err)
			}
		}
		break
	}
	if err := files.Add(text, dirs...); err != nil {
		return nil, err
	}
	p.values = files.Values()
	p.take("yarn.resource-types", func(text string) error {
		p.types = conf.CommaList(text)
		return nil
	})
	return p, nil
}

var errNoFile = errors.New("there is no such file")

func addFile(files *site.Configuration, path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errNoFile
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := readAll(file)
	if err != nil {
		return err
	}
	return files.Add(text, filepath.Dir(path))
}

// take hands a property to use, if it is set, and reports the outcome.
func (p *properties) take(key string, use func(text string) error) bool {
	text, set := p.values[key]
	if !set {
		return false
	}
	if p.taken[key] = true; strings.Contains(text, "${") {
		p.report(key, text, errors.New("it has a variable that is not set; set it in this file or in yarn-site.xml"))
	} else {
		p.report(key, text, use(text))
	}
	return true
}

func (p *properties) flag(key string, on bool) bool {
	p.take(key, func(text string) (err error) {
		on, err = parseBool(text)
		return err
	})
	return on
}

// size reads one of the sizes of a container, such as minimum-allocation, which has an old and a new key for each resource.
func (p *properties) size(name string, memory, cores float64) vector {
	size := vector{memoryKey: {n: memory}, coresKey: {n: cores}}
	read := func(key, resource string) {
		p.take(key, func(text string) error { return size.set(resource, text, false) })
	}
	read("yarn.scheduler."+name+"-mb", memoryKey)
	read("yarn.scheduler."+name+"-vcores", coresKey)
	for _, resource := range append([]string{"memory-mb", "vcores"}, p.types...) {
		read("yarn.resource-types."+resource+"."+name, resource)
	}
	return size
}

func (p *properties) minimumAllocation() vector { return p.size("minimum-allocation", 1024, 1) }

// takeClusterSettings sets what yarn-site.xml says of all queues. class is that of the scheduler whose file is being read.
func (p *properties) takeClusterSettings(class string, increment vector) {
	p.refuseUnless("yarn.resourcemanager.scheduler.class", "org.apache.hadoop.yarn.server.resourcemanager.scheduler."+class,
		"that scheduler doesn't read this file; import its own")
	root := p.Config.Queues[scheduler.Root]
	root.YARNMinimum, root.YARNIncrement = p.minimumAllocation().amounts(), increment.amounts()
	root.YARNMaximum = p.size("maximum-allocation", 8192, 4).amounts()
	if len(root.YARNMinimum.Amount.Named)+len(root.YARNIncrement.Amount.Named) > 0 {
		root.YARNMinimum.Amount.Named, root.YARNIncrement.Amount.Named = nil, nil
		p.report("minimums and increments of named resources", "", dropped("only cores and memory are rounded"))
	}
	p.report("sizes of containers, from "+p.origin, "", carried("asks by YARN's protocol are raised to %v, rounded up to multiples of %v, "+
		"and refused above %v; change that with `bobbin admin queue set root --yarn-minimum`, --yarn-increment and --yarn-maximum",
		root.YARNMinimum, root.YARNIncrement, root.YARNMaximum))
	p.take("yarn.cluster.max-application-priority", func(text string) error {
		n, err := parseCount(text)
		root.MaxPriority = new(int32(n))
		return cmp.Or(err, approximated("a higher priority is refused, and not lowered"))
	})
	p.Config.Queues[scheduler.Root] = root
	p.refuseWhatIsDecidedElsewhere()
}

func (p *properties) refuseWhatIsDecidedElsewhere() {
	for _, setting := range []struct{ key, harmless, reason string }{
		{"yarn.authorization-provider", "org.apache.hadoop.yarn.security.ConfiguredYarnAuthorizer", "the access lists are kept there; write them as submit and admin"},
		{"yarn.scheduler.queue-placement-rules", "user-group,app-name", "bobbin can't run that rule; write it under placement"},
		{"yarn.scheduler.queue-placement-rules.app-name", "", errByApplication.Error()},
		{"yarn.resourcemanager.application-tag-based-placement.enable", "false", "bobbin places by the owner, and not by a tag; submit with --proxy-user"},
		{"yarn.resourcemanager.node-labels.am.default-node-label-expression", "", "app masters have no default label of their own; use defaultLabel"},
		{"yarn.node-labels.exclusive-enforced-partitions", "", "bobbin doesn't tie an application's asks to its own label; give the partition a queue, with requireLabel"},
	} {
		p.refuseUnless(setting.key, setting.harmless, setting.reason)
	}
}

// refuseUnless refuses a setting that has any value but those in the list harmless.
func (p *properties) refuseUnless(key, harmless, reason string) {
	p.take(key, func(text string) error {
		for _, value := range conf.CommaList(text) {
			if !strings.Contains(","+harmless+",", ","+value+",") {
				return errors.New(reason)
			}
		}
		return nil
	})
}
