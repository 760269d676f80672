package top

import (
	"bytes"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// awkwardID would clear the screen, set the title, start a line and reverse the text.
const awkwardID = "\x1b[2J\x1b]0;title\a\n\u202e\u009b注文'; echo"

func serveOnFixedPorts(t *testing.T) *harness.Server {
	return harness.Serve(t, "--http-listen", harness.Loopback(harness.FreePorts(t, 1)))
}

func TestTopDrawsResizesSurvivesARestartAndRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	server := serveOnFixedPorts(t)
	startProducer(t, server.Address(), "checkout", "orders", 100, 50*time.Millisecond, kgo.AllowAutoTopicCreation())
	greet(t, server.Address(), "before-the-restart")
	x := openTerminal(t, 80, 24, "top", "--http", server.HTTP)
	const checkout = `^checkout .*127\.0\.0\.1 .*[▁-▇] `
	t.Log("\n" + x.await(`\Aheadgate `+server.HTTP, checkout, `^before-the`, `\A(.*\n){23}\? help`, "!SOFTWARE"))
	if x.settings() == x.before {
		t.Error("the terminal is not in raw mode, so its restoring shows nothing")
	}

	x.resize(150, 40)
	x.await(`\A.{142}\d\d:\d\d:\d\d$`, `SOFTWARE`, `^checkout +kgo`, `\A(.*\n){39}\? help`)
	x.resize(50, 12)
	x.await(`^CLIENT .*REQ/S`, `^checkout `, `\A(.*\n){11}\? help`, "!SOFTWARE")
	x.resize(80, 24)
	x.press("\x1b[C") // the right arrow
	x.await(`^TOPIC `, `^orders .*[▁-▇]`, `\A(.*\n){23}\? help`)
	x.press("1/BEFORE\r")
	x.await(`^before-the-restart`, "!^checkout", `^/BEFORE`)
	x.press("\x1b")
	x.await(checkout)

	server.Kill()
	x.await(`LOST`, `trying again`, checkout)
	server.Restart()
	greet(t, server.Address(), "after-the-restart")
	x.await(`^after-the`, checkout, "!^before-the", "!LOST")

	x.press("q")
	x.awaitExit(0)
	x.expectRestored()
}

func TestEveryWayOutRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	for name, signal := range map[string]os.Signal{"ctrl+c": nil, "SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP} {
		t.Run(name, func(t *testing.T) {
			x := openTerminal(t, 80, 24, "top", "--http", server.HTTP)
			x.await(`No client is connected`)
			if signal == nil {
				x.press("\x03")
			} else {
				harness.Must(t, x.process.Process.Signal(signal))
			}
			x.awaitExit(0)
			x.expectRestored()
		})
	}
}

func TestClientTextStaysTextOnTheTerminal(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	greet(t, server.Address(), awkwardID+"\xff")
	x := openTerminal(t, 160, 24, "top", "--http", server.HTTP)
	shown := regexp.QuoteMeta(`\x1b[2J\x1b]0;title\x07\x0a\u202e\u009b注文'; echo`)
	x.await(`\Aheadgate`, "^"+shown+`.* 127\.0\.0\.1`)
	x.press("\r")
	x.await(`client id +` + shown)
	x.press("q")
	x.awaitExit(0)
	x.expectRestored()
}

// Some terminal libraries question the terminal as they are loaded, which would disturb every command.
func TestOnlyARunningTopTouchesTheTerminal(t *testing.T) {
	t.Parallel()
	nobody := harness.Loopback(harness.FreePorts(t, 1))
	for _, test := range []struct {
		arguments []string
		code      int
		says      string
	}{
		{[]string{"version"}, 0, "headgate "},
		{[]string{"top", "--http", nobody}, 1, "nothing listens at " + nobody},
	} {
		x := openTerminal(t, 200, 24, test.arguments...)
		x.awaitExit(test.code)
		x.await(test.says)
		x.expectRestored()
		x.mutex.Lock()
		if bytes.ContainsRune(x.received, '\x1b') {
			t.Errorf("%q wrote %q", test.arguments, x.received)
		}
		x.mutex.Unlock()
	}
}
