package network

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestTheStartUpLineNamesBackEndAddressesAndData(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	embedded := harness.Serve(t, "--listeners=PLAINTEXT://127.0.0.1:0", "--data-dir="+directory, "--log-level=error")
	embedded.WaitForLog(`"message":"serving"`, `"backend":"embedded"`, `"data_dir":"`+directory+`"`)
	broker := metadata(t, dial(t, embedded.Address())).Brokers[0]
	if advertised := harness.Loopback(int(broker.Port)); advertised != embedded.Address() || broker.Host != "127.0.0.1" {
		t.Errorf("bound %s, but advertised %s:%d", embedded.Address(), broker.Host, broker.Port)
	}
	harness.Serve(t, "--upstream="+embedded.Address()).
		WaitForLog(`"message":"serving"`, `"backend":"proxy"`, `"upstream":"`+embedded.Address()+`"`)
}

func TestAFailedStartIsOneLine(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer func() { _ = taken.Close() }()
	running := harness.Serve(t)
	file := harness.WriteFile(t, "meta.properties", "version=1\n")
	port := harness.FreePorts(t, 4)
	free, upstream := harness.Loopback(port), "--upstream="+running.Address()
	authority := harness.NewAuthority(t)

	for name, c := range map[string]struct {
		arguments []string
		code      int
		want      string
	}{
		"a taken port":            {[]string{"--listeners=PLAINTEXT://" + taken.Addr().String()}, 1, taken.Addr().String() + ".*in use"},
		"a taken port in a proxy": {[]string{upstream, "--listeners=PLAINTEXT://" + taken.Addr().String()}, 1, taken.Addr().String() + ".*in use"},
		"a taken HTTP port":       {[]string{"--http-listen=" + taken.Addr().String()}, 1, "http.listen.*in use"},
		"an unwritable directory": {[]string{"--data-dir=" + file + "/data"}, 1, file + "/data.*not a directory"},
		"another's directory":     {[]string{"--data-dir=" + filepath.Dir(file)}, 1, "not Headgate's"},
		"a locked directory":      {[]string{"--data-dir=" + running.DataDir}, 1, running.DataDir + ".*another"},
		"another pair's key": {[]string{
			"--listeners=SSL://" + free, "--ssl-cert-file=" + authority.Issue("a").CertFile, "--ssl-key-file=" + authority.Issue("b").KeyFile,
		}, 1, "listener SSL: .*does not match"},
		"no users file":           {[]string{"--listeners=SASL_PLAINTEXT://" + free, "--sasl-users-file=absent"}, 1, "sasl.users.file.*absent"},
		"ourselves as upstream":   {[]string{"--upstream=" + free}, 1, "relay to itself"},
		"an empty upstream":       {[]string{"--upstream="}, 2, "upstream.*empty"},
		"a proxy's setting alone": {[]string{"--upstream-ssl"}, 2, "upstream is not set"},
		"no settings file":        {[]string{"--config=absent"}, 2, "absent.*no such file"},
		"a mistyped flag":         {[]string{"--upstraem=" + free}, 2, "did you mean --upstream"},
		"a bad value":             {[]string{"--turn-bytes=lots"}, 2, `--turn-bytes.*"lots".*KiB`},
		"a stray argument":        {[]string{"server.properties"}, 2, "after --config"},
	} {
		result := harness.Run(t, slices.Concat([]string{"serve", "--listeners=PLAINTEXT://" + free, "--http-listen=off"}, c.arguments)...)
		oneLine := regexp.MustCompile("^headgate: .*" + c.want + ".*\n$")
		if result.ExitCode != c.code || result.Stdout != "" || !oneLine.MatchString(result.Stderr) {
			t.Errorf("%s: got %+v, want exit code %d and one line with %q", name, result, c.code, c.want)
		}
	}
	if entries, err := os.ReadDir(filepath.Dir(file)); err != nil || len(entries) != 1 {
		t.Errorf("the refused directory now holds %v, %v", entries, err)
	}
}

func TestAProxyIsReadyOnlyWithItsCluster(t *testing.T) {
	t.Parallel()
	cluster := harness.Serve(t)
	cluster.Stop()
	proxy := harness.Serve(t, "--upstream="+cluster.Address())
	if status, body := proxy.Get("/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "cluster") {
		t.Errorf("/readyz: got %d %q", status, body)
	}
	if status, _ := proxy.Get("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: got %d", status)
	}
	cluster.Restart()
	proxy.WaitUntilReady()
}

func TestProfilesAreBehindAFlag(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]int{"--http-pprof=false": http.StatusNotFound, "--http-pprof": http.StatusOK} {
		if status, _ := harness.Serve(t, flag).Get("/debug/pprof/heap"); status != want {
			t.Errorf("%s: got %d, want %d", flag, status, want)
		}
	}
}
