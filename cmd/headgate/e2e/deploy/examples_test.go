//go:build interop

package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const module = "github.com/headgate-kafka/headgate"

// Each Go block of the page goes into its place in testdata/examples.go.txt,
// which supplies the variables that it uses and prints what it achieved.
func TestAnotherModuleRunsTheExamplesOfTheGoAPI(t *testing.T) {
	server := harness.Serve(t)
	page := localize(t, shipped(t, "docs/go-api.md"), "127.0.0.1:9092", server.Address())
	places := []string{"// PRODUCER\n", "// CLIENT\n", "// REACTOR\n"}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(blocks) != len(places) {
		t.Fatalf("the page has %d examples, and the program has places for %d", len(blocks), len(places))
	}
	frame, err := os.ReadFile("testdata/examples.go.txt")
	harness.Must(t, err)
	source := string(frame)
	for i, place := range places {
		source = localize(t, source, place, blocks[i][1])
	}

	directory := filepath.Dir(harness.WriteFile(t, "main.go", source))
	root, err := filepath.Abs(checkout)
	harness.Must(t, err)
	// These sums and -mod=mod stand in for "go mod tidy", which would need the network.
	harness.ReplaceFile(t, filepath.Join(directory, "go.sum"), shipped(t, "go.sum"))
	run(t, directory, nil, "go", "mod", "init", "example.com/shop")
	run(t, directory, nil, "go", "mod", "edit", "-replace", module+"="+root, "-require", module+"@v0.0.0")
	run(t, directory, []string{"CGO_ENABLED=0"}, "go", "build", "-mod=mod", "-trimpath", "-o", "shop")

	const want = "producer: orders offset 0\nclient: 1 broker, orders ends at 2\nreactor: \"\\x00\\x00\\x00\\x05HELLO\"\n"
	if got := run(t, directory, nil, filepath.Join(directory, "shop")); got != want {
		t.Errorf("the examples printed:\n%swant:\n%s", got, want)
	}
	const record = `alice:{"Customer":"alice","Item":"tea"}` + "\n"
	if got := harness.Run(t, "consume", "-b", server.Address(), "-t", "orders", "-K", ":", "-e"); got.Stdout != record+record {
		t.Errorf("the topic holds %+v", got)
	}
}
