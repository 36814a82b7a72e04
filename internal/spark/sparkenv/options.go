package sparkenv

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bobbin/bobbin/internal/spark"
)

// The hidden commands of bobbin's that an Environment runs, besides spark.EventsCommand.
const (
	WatchDriverCommand  = "spark-driver"
	CheckDynamicCommand = "spark-check-dynamic"
	ClassDataCommand    = "spark-class-data"
)

// When a missing class-data archive is built.
const (
	ClassDataBackground = "background"
	ClassDataWait       = "wait"
	ClassDataOff        = "off"
)

// Options are a user's choices of how Spark is set up.
type Options struct {
	// OnNodes says whether every node has this Spark at the same path. If it is nil, only those of a local cluster do.
	OnNodes *bool
	// TokenFrom has further networks from which the token is to work.
	TokenFrom []string
	ClassData string
}

// Flags returns those that change what is written, as they would be typed.
func (o Options) Flags() (flags []string) {
	if o.OnNodes != nil {
		flags = append(flags, fmt.Sprint("--spark-on-nodes=", *o.OnNodes))
	}
	if o.ClassData == ClassDataOff {
		flags = append(flags, "--class-data="+ClassDataOff)
	}
	for _, network := range o.TokenFrom {
		flags = append(flags, "--token-from="+network)
	}
	return flags
}

// Profile is what an Environment for a shell depends on in the user's profile.
type Profile struct {
	Path, CA, User string
	// Named says that Path was asked for, and isn't just the usual place.
	Named bool
}

// ForShell starts the Environment of `bobbin env`. That outlasts the command, so it is kept in the user's cache, and
// spark-submit runs bobbin again to renew it and to watch a driver. home may be nil.
func ForShell(home *Home, profile Profile, options Options) (Environment, error) {
	path, err := filepath.Abs(profile.Path)
	if err != nil {
		return Environment{}, err
	}
	e := Environment{
		Home: home, EventsSender: []string{spark.EventsCommand, "--profile=" + path}, DriverWatcher: []string{WatchDriverCommand, "--profile=" + path},
	}
	if profile.Named {
		e.Profile = path
	}
	e.Renewal = append([]string{"env", "--profile=" + e.Profile}, options.Flags()...)
	e.Dir, err = cacheDir("env", slices.Concat(home.origins(), []string{profile.CA, profile.User}, options.Flags())...)
	return e, err
}
