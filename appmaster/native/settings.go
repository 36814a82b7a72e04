package native

import (
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Unsupported is the error for what only Apache Spark can do.
type Unsupported = ast.Unsupported

// CheckSettings returns an *Unsupported for the first setting that this engine can't follow.
func CheckSettings(values settings.Values) error { return session.CheckSettings(values) }
