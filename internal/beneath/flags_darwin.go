package beneath

import "golang.org/x/sys/unix"

const passThrough = unix.O_DIRECTORY
