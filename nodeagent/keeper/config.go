package keeper

// Config is the keeper's part of a node's configuration.
type Config struct {
	// Dir holds the journal and the socket.
	Dir string `yaml:"dir"`
	// AgentAccount is the Unix account that may give a root keeper orders. Empty means the keeper's own.
	AgentAccount string `yaml:"agentAccount"`
	// SharedAccount, if set, runs every container, in place of each submitter's own account.
	SharedAccount string `yaml:"sharedAccount"`
	// MinUID keeps containers out of the system's accounts.
	MinUID int `yaml:"minUid"`
	// Local runs every container as the keeper's own account, even root. It is for a cluster with one user.
	Local bool `yaml:"local"`
	// Cgroups can be turned off, so that the keeper measures containers instead.
	Cgroups bool `yaml:"cgroups"`
}

// DefaultDir is where a packaged keeper lives.
const DefaultDir = "/var/lib/bobbin-keeper"

// DefaultConfig returns the settings that a file overrides.
func DefaultConfig() Config {
	return Config{Dir: DefaultDir, MinUID: 1000, Cgroups: true}
}
