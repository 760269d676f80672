//go:build interop

package upgrade

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// The ports are taken by systemd's own program, so a server that bound them itself would fail.
func TestActivatedSocketsAreServedAndHandedOver(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, proxied bool) {
		port := harness.FreePorts(t, 8)
		bootstrap, node1, spare, http := harness.Loopback(port), harness.Loopback(port+2), harness.Loopback(port+3), harness.Loopback(port+7)
		options := harness.Options{
			Config:  fmt.Sprintf("listeners=PLAINTEXT://%s\nhttp.listen=%s\n", bootstrap, http),
			Wrapper: []string{clients.Program(t, "systemd-socket-activate"), "-l", bootstrap, "-l", node1, "-l", spare, "-l", http},
		}
		if proxied {
			options.Config += "upgrade.spread=0\nupstream=" + harness.Serve(t).Address()
		}
		server := harness.Launch(t, options)
		server.WaitForLog("Listening on " + http)
		dial(t, bootstrap).greet(t) // It starts the server.
		server.WaitForStart()
		server.WaitForLog("activated socket", spare)
		records := startStream(t, bootstrap)
		for range 2 {
			harness.Must(t, server.Upgrade())
		}
		awaitOneProcess(t, server)
		server.WaitUntilReady()
		harness.Must(t, knock(node1, spare)())
		records.audit()
		server.Stop()
	})
}

// In its own namespaces the server is the only one that the command can find.
func TestAContainersFirstProcessRefusesAndServesOn(t *testing.T) {
	t.Parallel()
	const script = `
		( until said=$("$0" upgrade 2>&1); case $said in *"found no"*) false;; esac; do sleep 0.05; done
		  set -- $said; echo "$said"; kill "$3" ) &
		$2 "$0" serve --listeners=PLAINTEXT://:0 --http-listen=off --data-dir="$1"; exit`
	for launch, reason := range map[string]string{"exec": "this is the first process of a container", "command": "this process runs under sh"} {
		output, err := exec.CommandContext(t.Context(), clients.Program(t, "unshare"), "--user", "--map-root-user", "--pid", "--net", "--mount-proc",
			"--fork", "--kill-child", "sh", "-c", script, harness.Binary(t), t.TempDir(), launch).CombinedOutput()
		harness.ExpectText(t, string(output), "was not upgraded: "+reason, `"message":"stopped"`)
		harness.Must(t, err)
	}
}
