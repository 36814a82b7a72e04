// Package version says which bobbin this is.
package version

// Version is set by the packaging build, with -ldflags -X.
var Version = "0.1.0-dev"
