// Package daemon is what every daemon's process does besides its own work: it logs, tells systemd or a local cluster's
// supervisor how it is, and gives memory back when idle.
package daemon
