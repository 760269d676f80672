package names

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const promisedPath = "testdata/promised.txt"

var update = flag.Bool("update", false, "add new names to "+promisedPath+"; none is ever removed")

func TestEveryPromisedNameStillExists(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(promisedPath)
	harness.Must(t, err)
	promised := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	present := slices.Concat(commandNames(t), settingNames(t), routeNames(t), metricNames(t), fieldNames(t), benchFieldNames(t))

	for _, name := range promised {
		if !slices.Contains(present, name) {
			t.Errorf("%s is gone, and users depend on it: keep it working beside any new name", name)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, present))))
	if *update {
		harness.Must(t, os.WriteFile(promisedPath, []byte(strings.Join(all, "\n")+"\n"), 0o600))
		return
	}
	for _, name := range all {
		if !slices.Contains(promised, name) {
			t.Errorf("%s is new: to promise it for good, run go test ./cmd/headgate/e2e/names -update", name)
		}
	}
}

// testdata/users.json stays as the first release wrote it.
func TestTheFirstUsersFileStillLogsItsUserIn(t *testing.T) {
	t.Parallel()
	users, err := filepath.Abs("testdata/users.json")
	harness.Must(t, err)
	server := harness.Serve(t, "--listeners=SASL_PLAINTEXT://127.0.0.1:0", "--sasl-users-file", users)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		credentials := harness.WriteFile(t, "credentials", "username=alice\npassword=example\nmechanism="+mechanism)
		output(t, "tea\n", "produce", "-b", server.Address(), "-t", "orders", "--credentials-file", credentials)
	}
}

func output(t *testing.T, stdin string, arguments ...string) string {
	t.Helper()
	result := harness.Command{Arguments: arguments, Stdin: stdin}.Run(t)
	if result.ExitCode != 0 {
		t.Fatalf("%q: %+v", arguments, result)
	}
	return result.Stdout
}

// completions returns what a shell would offer for the last of the words.
func completions(t *testing.T, words ...string) []string {
	offered := strings.Fields(output(t, "", append([]string{"__completeNoDesc"}, words...)...))
	return offered[:len(offered)-1] // the last is a directive to the shell
}

// commandNames lists the command at path, its flags, and the commands below it.
func commandNames(t *testing.T, path ...string) []string {
	command := strings.Join(append([]string{"headgate"}, path...), " ")
	names := []string{"command " + command}
	for _, name := range completions(t, slices.Concat(path, []string{"-"})...) {
		if name != "-h" && name != "--help" {
			names = append(names, "flag "+command+" "+name)
		}
	}
	for _, child := range completions(t, slices.Concat(path, []string{""})...) {
		if child == "help" || child == "completion" { // cobra's own
			continue
		}
		below := commandNames(t, slices.Concat(path, []string{child})...)
		if child == "show" || child == "check" {
			below = withoutServesFlags(t, below)
		}
		names = append(names, below...)
	}
	return names
}

// withoutServesFlags checks that a command takes every flag of serve, which need then be listed only once.
func withoutServesFlags(t *testing.T, names []string) []string {
	command := strings.TrimPrefix(names[0], "command ")
	for _, name := range commandNames(t, "serve")[1:] {
		name = strings.Replace(name, "headgate serve", command, 1)
		if !slices.Contains(names, name) {
			t.Errorf("%s is missing", name)
		}
		names = slices.DeleteFunc(names, func(other string) bool { return other == name })
	}
	return names
}

func settingNames(t *testing.T) (names []string) {
	shown := output(t, "", "config", "show") + output(t, "", "config", "show", "--upstream=127.0.0.1:1")
	for _, match := range regexp.MustCompile(`(?m)^\S+ +([a-z.]+)=`).FindAllStringSubmatch(shown, -1) {
		names = append(names, "setting "+match[1])
	}
	return names
}

// routeNames can only try the routes: a server does not list them.
func routeNames(t *testing.T) (names []string) {
	server := harness.Serve(t, "--http-pprof")
	for _, route := range []string{"/metrics", "/healthz", "/readyz", "/debug/pprof/", "/activity?count=1"} {
		if status, _ := server.Get(route); status == http.StatusOK {
			names = append(names, "route "+route)
		}
	}
	return names
}

// metricNames gives each metric with its type and with each label, and with the values of the labels that have a fixed set.
func metricNames(t *testing.T) (names []string) {
	labels := regexp.MustCompile(`(\w+)="([^"]*)"`)
	for line := range strings.Lines(harness.ScrapeEveryMetric(t)) {
		if strings.Contains(line, "headgate_go_") || strings.Contains(line, "headgate_process_") {
			continue // Go and Prometheus's library name these
		}
		if typed, ok := strings.CutPrefix(line, "# TYPE "); ok {
			names = append(names, "metric "+strings.TrimSpace(typed))
		} else if name, rest, ok := strings.Cut(line, "{"); ok && line[0] != '#' {
			for _, label := range labels.FindAllStringSubmatch(rest, -1) {
				if slices.Contains([]string{"backend", "cause", "phase", "pool", "result"}, label[1]) {
					label[1] = label[0]
				}
				names = append(names, "metric "+name+"{"+label[1]+"}")
			}
		}
	}
	return names
}

func fieldNames(t *testing.T) []string {
	embedded := harness.Serve(t, "--listeners=PLAINTEXT://127.0.0.1:0")
	proxy := harness.Serve(t, "--upstream", embedded.Address())
	output(t, "\xff\n", "produce", "-b", embedded.Address(), "-t", "orders", "-H", "h=1")
	harness.Must(t, embedded.Reload(""))
	unready := harness.Serve(t, "--upstream", harness.Loopback(harness.FreePorts(t, 1))) // so that top has advice
	return slices.Concat(
		jsonFields(t, "top", output(t, "", "top", "--once", "--json", "--window=1s", "--http", unready.HTTP)),
		jsonFields(t, "consume", output(t, "", "consume", "-b", embedded.Address(), "-t", "orders", "-e", "--json")),
		jsonFields(t, `log "serving"`, embedded.WaitForLog(`"message":"serving"`)),
		jsonFields(t, `log "serving"`, proxy.WaitForLog(`"message":"serving"`)),
		jsonFields(t, `log "reload applied"`, embedded.WaitForLog(`"message":"reload applied"`)),
	)
}

// benchFieldNames leaves out remarks and notes, which only some runs have.
func benchFieldNames(t *testing.T) []string {
	report := output(t, "", "bench", "--json", "--sweep=num-io-threads=1,2", "-c=4", "-d=1s", "--warm-up=0", "--rate=200", "--rounds=1", "--pin=false")
	return slices.DeleteFunc(jsonFields(t, "bench", report), regexp.MustCompile(`\.(remarks|notes)$|\.figures\.\w+\.`).MatchString)
}

func jsonFields(t *testing.T, owner, document string) (names []string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				names = append(names, "field "+owner+" "+path+"."+key)
				walk(path+"."+key, member)
			}
		case []any:
			for _, element := range value {
				walk(path+"[]", element)
			}
		}
	}
	var root any
	harness.Must(t, json.Unmarshal([]byte(document), &root))
	walk("", root)
	return names
}
