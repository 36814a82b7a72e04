// Package pb holds the gRPC contracts between bobbin's parts, and the messages that they store.
//
// Job binaries embed these contracts and daemons are upgraded one by one, so a change may only add.
// The sources are in the folder bobbin, since their paths must differ from those of any library that a job links.
// Run generate.sh after editing one.
package pb

// Protocol is the version that streams open with. It rises when a peer needs to know that an addition is there.
const Protocol = 1
