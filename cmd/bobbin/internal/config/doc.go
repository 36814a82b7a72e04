// Package config reads the daemons' configuration: YAML with the sections rm, etcd, agent, keeper and shuffle.
// A key that no daemon knows is an error.
package config
