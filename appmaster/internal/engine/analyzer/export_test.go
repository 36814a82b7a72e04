package analyzer

// RuleNames lists all rules.
func RuleNames() []string {
	return append(append(append(namesOfRules(relationRules), namesOfRules(fieldRules)...), namesOfRules(valueRules)...), ruleReadCache, ruleReuse)
}

func namesOfRules[R any](rules []rule[R]) (names []string) {
	for _, r := range rules {
		names = append(names, r.name)
	}
	return names
}
