package auth

// AnyNodeServer is a second name in every node's certificate, for scrapers, which check one name for all their targets.
const AnyNodeServer = "nodes.bobbin"

// ForPages derives the keys of browsers' sessions, which are thus good nowhere else. No node's name has a space.
func (k *Keyring) ForPages() *Keyring { return k.ForNode("the sessions") }

// ForMetrics derives, from the root's keys or a node's, those of tokens that only read metrics there.
func (k *Keyring) ForMetrics() *Keyring { return k.ForNode("the metrics") }

// ForHadoop derives the keys of the tokens that Hadoop's clients hold, which are thus good only for YARN's protocols.
func (k *Keyring) ForHadoop() *Keyring { return k.ForNode("the Hadoop clients") }
