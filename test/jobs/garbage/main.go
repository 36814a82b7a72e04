// Command garbage is a Go program that knows nothing of bobbin. It holds 80 MiB and drops much more, so that left to
// itself its heap would grow to twice that.
package main

import "bytes"

var held [80][]byte

func main() {
	for i := range 4 * len(held) {
		held[i%len(held)] = bytes.Repeat([]byte{1}, 1<<20)
	}
}
