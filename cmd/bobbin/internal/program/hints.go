package program

import (
	"fmt"
	"path/filepath"
	"strings"
)

// OrOtherCommand replaces the refusal of a program that was meant for another command, or for another place in this one.
func OrOtherCommand(refusal error, program string, args []string) error {
	switch extension := strings.ToLower(filepath.Ext(program)); {
	case extension == ".sql":
		return fmt.Errorf("%s is SQL; run it with `bobbin sql -f`", program)
	case extension == ".ipynb":
		return fmt.Errorf("%s is a notebook; give it the URL that `bobbin session` prints, or export it as a .py", program)
	case strings.HasPrefix(filepath.Base(program), "python") && len(args) > 0 && filepath.Ext(args[0]) == ".py":
		return fmt.Errorf("give %s without %s before it; PYSPARK_PYTHON chooses the Python", args[0], program)
	}
	return refusal
}
