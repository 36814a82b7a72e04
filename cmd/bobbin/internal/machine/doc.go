// Package machine makes this machine a manager or a worker: it writes the daemons' secrets and settings where
// the packages' units look for them, and has systemd start the daemons. Every step is safe to repeat.
package machine
