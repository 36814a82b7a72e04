// Package pb holds the gRPC contracts between bobbin's parts, and the messages that they store.
//
// Job binaries embed these contracts and daemons are upgraded one by one, so a change may only add.
// Run generate.sh after editing a .proto file.
package pb

// Protocol is the version that streams open with. It rises when a peer needs to know that an addition is there.
const Protocol = 1
