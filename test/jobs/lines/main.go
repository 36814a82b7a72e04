// Command lines is a job whose driver prints the numbers from 1 to its argument, and checks none of its writes.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/task"
)

func main() {
	appmaster.MainTasks(nil, func(_ context.Context, _ task.Runner, args []string) error {
		last, err := strconv.Atoi(args[0])
		out := bufio.NewWriter(os.Stdout)
		for n := range last {
			_, _ = fmt.Fprintln(out, n+1)
		}
		_ = out.Flush()
		return err
	})
}
