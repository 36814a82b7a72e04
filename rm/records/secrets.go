package records

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

// SplitSecrets parts a copy of a submission into its tokens and keys, and the rest. Merged, the two give it again.
func SplitSecrets(s *pb.Submission) (rest, secrets *pb.Submission) {
	rest, secrets = proto.CloneOf(s), new(pb.Submission)
	secrets.Secrets, rest.Secrets = rest.Secrets, nil
	if master := rest.Master; master.GetYarn() != nil || len(master.GetStorage()) > 0 {
		secrets.Master = &pb.LaunchSpec{Yarn: master.Yarn, Storage: master.Storage}
		master.Yarn, master.Storage = nil, nil
	}
	return rest, secrets
}
