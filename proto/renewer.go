package pb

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
