// Package version says which bobbin this is.
package version

// Version is set by the packaging build, with -ldflags -X.
var Version = "0.1.0-dev"

// Format is the newest cluster format that this bobbin knows. A cluster keeps the one that it was founded with until
// an operator finalises an upgrade, and meanwhile stores and allows only what a release of that format can go on with.
const Format = 2
