package pb

// TokensTooEarly is the refusal of what needs the managers to keep delegation tokens.
const TokensTooEarly = "an earlier release would renew no delegation token, so they need the cluster's upgrade to be finalised; " +
	"ask an administrator to upgrade every machine and run `bobbin admin upgrade finalize`"

// TokenRenewer returns the principal for which clients are to get delegation tokens, or "" if no manager has a keytab.
// A name node notes only its short name, which all managers share, so any of them renews what was issued for one.
func TokenRenewer(managers []*Manager) string {
	for _, manager := range managers {
		if manager.Principal != "" {
			return manager.Principal
		}
	}
	return ""
}
