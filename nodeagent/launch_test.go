package nodeagent_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestContainerRunsAndIsClearedAway(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	follower := must.Get(n.client.Logs(t.Context(), &pb.LogRequest{Application: a.id.String(), Follow: true, Stream: pb.Stream_STREAM_STDOUT}, a.token()))

	spec := shell(`printf '%%s|%%s|%%s|%%s\n' "$1" "$A" $BOBBIN_NODE $BOBBIN_MEMORY_MIB; touch $BOBBIN_LOCAL_DIRS/kept; mkdir -p x/y; chmod 0 x; echo why >/dev/stderr; exit 7`)
	spec.Command, spec.Env, spec.Label = append(spec.Command, words("sh", "a b\xff'$x")...), words("A=1=2", "BOBBIN_NODE=other"), "task 0"
	id := a.start(spec)
	exit := a.expectExit(id, pb.Exit_CAUSE_EXITED, 7, "status 7")
	want := "a b\xff'$x|1=2|node-1|256\n"
	expect(t, "stdout", a.stdout(id), want)
	expect(t, "followed", text(must.Get(follower.Recv()).GetChunks()), want)
	expect(t, "stderr's tail", string(exit.GetStderrTail()), "why\n")
	expect(t, "label", exit.GetLabel(), "task 0")
	appDir := n.path("work/apps/" + a.id.String())
	eventually(t, "the scratch folder goes", func() bool { return !exists(appDir + "/" + id) })
	expect(t, "the application's file is kept", exists(appDir+"/kept"), true)

	running := a.start(shell("echo $$ >%s; echo more; exec sleep 600", n.path("pid")))
	pid := n.awaitPID("pid")
	eventually(t, "it prints", func() bool { return a.stdout(running) == "more\n" })
	a.end()
	a.expectExit(running, pb.Exit_CAUSE_APPLICATION_ENDED, 143, "application has ended")
	expect(t, "alive", alive(pid), false)
	expect(t, "followed", text(must.Get(receiveAll(follower))), "more\n")
	eventually(t, "the application's files go", func() bool { return !exists(appDir) && !exists(n.path("work/logs/"+a.id.String())) })
	n.locked(func() { expect(t, "handed in", text(n.handedIn), want+"why\nmore\n") })
	_, err := a.logs(&pb.LogRequest{})
	expect(t, "logs afterwards", status.Code(err), codes.NotFound)
}

func TestGrantsAreChecked(t *testing.T) {
	n := newNode(t)
	a, other := n.app(1, alice), n.app(2, alice)
	id := a.grant()
	spec := shell("echo run >>%s", n.path("runs"))
	forged := auth.NewKeyring(auth.NewKey(1)).Sign(a.identity(pb.Identity_KIND_GRANT, id)).String()
	notAGrant := n.nodeKeys.Sign(a.identity(pb.Identity_KIND_APPLICATION, id)).String()
	for want, result := range map[string]*pb.StartResults_One{
		"signature is not valid": a.tryStart(forged, spec),
		"not valid on this node": a.tryStart(notAGrant, spec),
		"another application":    other.tryStart(a.signature(id), spec),
		"another application or": n.app(1, bob).tryStart(a.signature(id), spec),
	} {
		expect(t, want, strings.Contains(result.GetRefusal(), want), true)
	}
	expect(t, "first start", a.tryStart(a.signature(id), spec).GetRefusal(), "")
	expect(t, "second start", a.tryStart(a.signature(id), spec).GetAlreadyStarted(), true)
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
	expect(t, "start after the exit", a.tryStart(a.signature(id), spec).GetAlreadyStarted(), true)
	expect(t, "runs", string(must.Get(os.ReadFile(n.path("runs")))), "run\n")

	unpushed := a.tryStart(a.signature(a.newGrant().GetContainer()), spec)
	expect(t, "a grant that wasn't pushed", strings.Contains(unpushed.GetRefusal(), "doesn't hold"), true)
	a.expectExit(a.grant(memory(1<<20)), pb.Exit_CAUSE_LOST, 0, "doesn't fit")
	a.expectExit(a.grant(func(g *pb.Grant) { g.Epoch = 1 }), pb.Exit_CAUSE_LOST, 0, "no longer leads")

	_, err := n.client.Start(t.Context(), &pb.StartContainers{})
	expect(t, "no token", status.Code(err), codes.Unauthenticated)
	_, err = must.Get(n.client.Logs(t.Context(), &pb.LogRequest{Application: a.id.String()}, other.token())).Recv()
	expect(t, "another application's logs", status.Code(err), codes.PermissionDenied)
}

func TestBadLaunchesNameTheirCause(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	program := func(text string) *pb.LaunchSpec {
		return with(&pb.LaunchSpec{Command: words("p")}, n.blob("p", pb.LocalResource_KIND_EXECUTABLE, []byte(text)))
	}
	damaged := n.blob("d", 0, []byte("whole"))
	n.locked(func() { n.blobs[damaged.GetBlob()] = []byte("torn") })
	for want, spec := range map[string]*pb.LaunchSpec{
		"no-such: command not found":    {Command: words("no-such")},
		"no command":                    {},
		"permission denied":             {Command: words("/etc/passwd")},
		"--scratch":                     {Command: words("true"), Directory: n.path("missing")},
		"not an absolute path":          {Command: words("true"), Directory: "relative"},
		"NUL byte":                      {Command: words("true", "a\x00b")},
		"argument list too long":        {Command: words("true", strings.Repeat("x", 3<<20))},
		"its interpreter was not found": program("#!/bin/sh/\n"),
		"interpreter on its #! line":    program("#!/etc\n"),
		"xxx: command not found":        {Command: words(strings.Repeat("x", 1<<20))},
		"clash or are too long":         with(shell("true"), n.blob(strings.Repeat("folder/", 600)+"f", 0, []byte("x"))),
		"holds at most":                 with(shell("true"), &pb.LocalResource{Name: "f", Blob: damaged.GetBlob(), Size: 1 << 60}),
		"CRLF":                          program("#!/bin/sh\r\necho\r\n"),
		"system and processor":          program("\xcf\xfa\xed\xfe\x00\x00"),
		"no such blob":                  with(shell("true"), &pb.LocalResource{Name: "f", Blob: strings.Repeat("0", 64)}),
		"is damaged":                    with(shell("true"), damaged),
		"relative path with no ..":      with(shell("true"), n.blob("../f", 0, []byte("x"))),
		"two of its files":              with(shell("true"), n.blob("f", 0, []byte("x")), n.blob("f", 0, []byte("y"))),
		"no such file":                  with(shell("true"), &pb.LocalResource{Name: "f", Url: "file://" + n.path("missing")}),
		"has changed":                   with(shell("true"), &pb.LocalResource{Name: "f", Url: "file:///etc/passwd", ModifiedMs: 1}),
	} {
		a.expectExit(a.start(spec), pb.Exit_CAUSE_LAUNCH_FAILED, -1, want)
	}
	expect(t, "a script with no #! line", a.run(program("echo plain")), "plain\n")
	optional := shell(`[ "$PWD" = "$BOBBIN_SCRATCH" ] && echo scratch`)
	optional.Directory, optional.DirectoryOptional = n.path("missing"), true
	expect(t, "an optional directory", a.run(optional), "scratch\n")
	n.locked(func() { expect(t, "unhealthy", n.status.GetUnhealthy(), "") })
}

func TestMasterGetsCredentialsAndTimeToEnd(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	grant := a.newGrant(func(g *pb.Grant) { g.Master = true })
	spec := shell("grep -c secret $BOBBIN_CREDENTIALS; %s", n.gate("go"))
	n.order(&pb.NodeOrders{Launches: []*pb.MasterLaunch{{Grant: grant, Spec: spec, Credentials: &pb.AttemptCredentials{Token: "secret"}}}})
	eventually(t, "it prints", func() bool { return text(must.Get(a.logs(&pb.LogRequest{MastersOnly: true}))) == "1\n" })
	worker := a.grant()
	a.end()
	a.expectExit(worker, pb.Exit_CAUSE_APPLICATION_ENDED, 0, "")
	n.open("go")
	a.expectExit(grant.GetContainer(), pb.Exit_CAUSE_EXITED, 0, "")
}

func TestEachContainerGetsItsOwnGPUs(t *testing.T) {
	n := newNode(t, func(n *node) { n.agentConfig.GPUs = []string{"0", "1", "2"} })
	a := n.app(1, alice)
	gpus := func(count int64) func(*pb.Grant) {
		return func(g *pb.Grant) { g.Resources.Named = map[string]int64{"gpu": count} }
	}
	const show = `echo "[${CUDA_VISIBLE_DEVICES-unset}]"`
	first := a.start(shell("%s; %s", show, n.gate("go")), gpus(2))
	eventually(t, "it prints", func() bool { return a.stdout(first) == "[0,1]\n" })
	n.restartAgent(func() {})
	expect(t, "with one", a.run(shell(show), gpus(1)), "[2]\n")
	greedy := shell(show)
	greedy.Env = words("CUDA_VISIBLE_DEVICES=0")
	expect(t, "with none", a.run(greedy), "[]\n")
	n.open("go")
	a.exit(first)
	expect(t, "with all", a.run(shell(show), gpus(3)), "[0,1,2]\n")
}

func TestYarnLaunchIsShellText(t *testing.T) {
	a := newNode(t).app(1, alice)
	id := a.start(&pb.LaunchSpec{
		Yarn:    &pb.YarnLaunch{Tokens: []byte("tokens")},
		Env:     words("A={{B}}<CPS>a", "B=b"),
		Command: words("echo", "{{A}}", "'x  y'", `\$(cat $HADOOP_TOKEN_FILE_LOCATION)`, "$CONTAINER_ID", "1><LOG_DIR>/stdout", "2>", "<LOG_DIR>/stderr"),
	})
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
	expect(t, "stdout", a.stdout(id), fmt.Sprintf("b:a x  y tokens %s\n", id))
}
